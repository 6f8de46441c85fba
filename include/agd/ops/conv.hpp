#pragma once

#include "agd/autodiff/tape.hpp"
#include "agd/ops/conv_kernels.hpp"

namespace agd {

/// One number for all spatial axes, or one for each: `2` or `{1, 2}`.
struct PerAxis : Shape {
  PerAxis(Index all) : Shape{all} {}
  PerAxis(std::initializer_list<Index> each) : Shape(each) {}

  Index along(int axis) const { return (*this)[rank() == 1 ? 0 : axis]; }
};

struct ConvOptions {
  PerAxis stride = 1, padding = 0, dilation = 1;
  bool transposed = false;     ///< Runs the convolution backwards, which enlarges the image by the stride.
  PerAxis output_padding = 0;  ///< Extra size at the far end of a transposed convolution's output.
};

/// Within its scope, a function hears the filter's shape before each convolution that this thread runs. It can thus
/// follow a network's progress, and stop it by throwing.
class WatchConvolutions {
 public:
  explicit WatchConvolutions(std::function<void(const Shape&)> hear) : hear_(std::move(hear)) {}

  static void announce(const Shape& filter) {
    const WatchConvolutions* watch = current();
    const Scoped<const WatchConvolutions*> deaf(current(), nullptr);  // The function may run a network of its own.
    if (watch != nullptr) watch->hear_(filter);
  }

 private:
  static const WatchConvolutions*& current() {
    thread_local const WatchConvolutions* watch = nullptr;
    return watch;
  }

  std::function<void(const Shape&)> hear_;
  Scoped<const WatchConvolutions*> active_{current(), this};
};

/// A convolution's checked shapes, and its three passes.
template <class Tensor>
class ConvPlan {
  using T = typename Tensor::Element;
  using Weights = typename Tensor::Widened;

 public:
  ConvPlan(const Shape& x, const Shape& w, const ConvOptions& options) : transposed_(options.transposed), x_(x), y_(x) {
    const int spatial = w.rank() - 2;
    require((spatial == 2 || spatial == 3) && x.rank() == w.rank() && x[-1] == w[transposed_ ? 0 : -1] && w.count() > 0,
            "conv: the input ", x, " does not fit the weights ", w, "; they must be [N, (D,) H, W, in] and ",
            transposed_ ? "[in, (d,) h, w, out]" : "[out, (d,) h, w, in]");
    for (const PerAxis& option : {options.stride, options.padding, options.dilation, options.output_padding}) {
      require(option.rank() == 1 || option.rank() == spatial, "conv: the option ", option, " does not fit ", x);
    }
    y_[-1] = w[transposed_ ? -1 : 0];
    for (int i = 0; i < spatial; ++i) {
      const ConvAxis axis{options.stride.along(i), options.padding.along(i), options.dilation.along(i)};
      const Index extra = options.output_padding.along(i);
      const Index reach = axis.dilation * (w[i + 1] - 1) + 1 - 2 * axis.padding;
      require(axis.stride > 0 && axis.dilation > 0 && axis.padding >= 0 && extra >= 0 &&
                  extra < (transposed_ ? std::max(axis.stride, axis.dilation) : 1),
              "conv: cannot use stride ", options.stride, ", padding ", options.padding, ", dilation ",
              options.dilation, " and output padding ", options.output_padding);
      y_[i + 1] =
          transposed_ ? (x[i + 1] - 1) * axis.stride + reach + extra : (x[i + 1] - reach + axis.stride) / axis.stride;
      require(x[i + 1] > 0 && y_[i + 1] > 0, "conv: the input ", x, " is too small for the weights ", w);
      axes_[i + 3 - spatial] = axis;
    }
    require(x[0] > 0, "conv: the input ", x, " is an empty batch");
  }

  const Shape& output_shape() const { return y_; }

  /// Fills and returns `y`, which is dense and may be what the epilogue adds.
  Tensor forward(const Tensor& x, const Weights& w, const Epilogue<T>& epilogue, const Tensor& y) const {
    WatchConvolutions::announce(w.shape());
    return slide(x, w, transposed_, epilogue, y);
  }

  Tensor input_gradient(const Tensor& dy, const Weights& w) const {
    return slide(dy, w, !transposed_, {}, Tensor::empty(x_));
  }

  Weights weight_gradient(const Tensor& x, const Tensor& dy, const Shape& w) const {
    auto dw = Weights::empty(w);
    const Tensor wide = (transposed_ ? dy : x).dense(), narrow = (transposed_ ? x : dy).dense();
    conv_backward_weights<T>(Tensor::device, with_depth(wide), with_depth(narrow), axes_, with_depth(dw));
    return dw;
  }

 private:
  template <class Any>
  static View<typename Any::Element> with_depth(const Any& x) {
    const Shape& s = x.shape();
    return {x.data(), s.rank() == 5 ? s : Shape{s[0], 1, s[1], s[2], s[3]}};
  }

  Tensor slide(const Tensor& from, const Weights& w, bool backwards, const Epilogue<T>& epilogue,
               const Tensor& to) const {
    if (backwards) {
      conv_backward_data(Tensor::device, with_depth(from.dense()), with_depth(w.dense()), axes_, epilogue,
                         with_depth(to));
    } else {
      conv_forward(Tensor::device, with_depth(from.dense()), with_depth(w.dense()), axes_, epilogue, with_depth(to));
    }
    return to;
  }

  bool transposed_;
  Shape x_, y_;
  ConvAxes axes_;
};

/// A 2D or 3D convolution with channels last: [N, (D,) H, W, in] by weights [out, (d,) h, w, in], plus a bias [out]
/// if there is one. Transposed, the weights are [in, (d,) h, w, out]. With bf16 images, the weights stay `float`.
template <class T, class Device>
Tensor<T, Device> conv(const Tensor<T, Device>& x, const Tensor<Wide<T>, Device>& w, const ConvOptions& options = {},
                       const Tensor<Wide<T>, Device>& bias = {}) {
  const ConvPlan<Tensor<T, Device>> plan(x.shape(), w.shape(), options);
  const Shape channels{plan.output_shape()[-1]};
  require(!bias.defined() || bias.shape() == channels, "conv: the bias ", bias.shape(), " does not fit the weights ",
          w.shape());
  const auto y = plan.forward(x, w, {.bias = bias.dense().data()}, x.empty(plan.output_shape()));
  return record(y, {x, w, bias}, [=, input = saved(x)](const Tensor<T, Device>& dy, const Wanted& wanted) {
    const AnyTensor dw = wanted[1] ? plan.weight_gradient(input(), dy, w.shape()) : AnyTensor();
    return Gradients{wanted[0] ? plan.input_gradient(dy, w) : AnyTensor(), dw,
                     wanted[2] ? reduce(Add{}, channels, Identity{}, dy) : AnyTensor()};
  });
}

}  // namespace agd
