#pragma once

// The three passes of a convolution, as plain loops. Images are dense [N, D, H, W, C], and the filter is
// [out channels, depth, height, width, in channels].

#include "agd/core/indices.hpp"
#include "agd/cpu/dispatch.hpp"

namespace agd {

/// A convolution is a sum of products x · w, each added to an element of y. This calls `product` with those three
/// elements; each pass is then one line.
template <class X, class W, class Y, class Product>
void for_each_product(const View<X>& x, const View<W>& w, const ConvAxes& axes, const View<Y>& y, Product product) {
  for (const auto [n, od, oh, ow] : indices<4>(y.shape)) {
    for (const auto [out, kd, kh, kw] : indices<4>(w.shape)) {
      const Index id = axes[0].source(od, kd), ih = axes[1].source(oh, kh), iw = axes[2].source(ow, kw);
      if (id < 0 || id >= x.shape[1] || ih < 0 || ih >= x.shape[2] || iw < 0 || iw >= x.shape[3]) continue;
      for (Index in = 0; in < x.shape[4]; ++in)
        product(x(n, id, ih, iw, in), w(out, kd, kh, kw, in), y(n, od, oh, ow, out));
    }
  }
}

template <class T>
void apply_epilogue(const Epilogue<T>& epilogue, const Tensor<Wide<T>>& sums, const View<T>& out) {
  for (Index i = 0, count = sums.count(); i < count; ++i) out.data[i] = epilogue(sums.data()[i], i % out.shape[4], i);
}

template <class T>
void conv_forward(Cpu, const Input<T>& x, const Input<Wide<T>>& w, const ConvAxes& axes, const Epilogue<T>& epilogue,
                  const View<T>& y) {
  if (cpu::run_tuned<T>([&](auto isa) { conv_forward(isa, x, w, axes, epilogue, y); })) return;
  const auto sums = Tensor<Wide<T>>::zeros(y.shape);
  for_each_product(x, w, axes, sums.view(), [](T input, auto weight, auto& output) { output += input * weight; });
  apply_epilogue(epilogue, sums, y);
}

/// Also the forward pass of a transposed convolution, which is why it has an epilogue.
template <class T>
void conv_backward_data(Cpu, const Input<T>& dy, const Input<Wide<T>>& w, const ConvAxes& axes,
                        const Epilogue<T>& epilogue, const View<T>& dx) {
  if (cpu::run_tuned<T>([&](auto isa) { conv_backward_data(isa, dy, w, axes, epilogue, dx); })) return;
  const auto sums = Tensor<Wide<T>>::zeros(dx.shape);
  for_each_product(sums.view(), w, axes, dy,
                   [](auto& d_input, auto weight, T d_output) { d_input += d_output * weight; });
  apply_epilogue(epilogue, sums, dx);
}

template <class T>
void conv_backward_weights(Cpu, const Input<T>& x, const Input<T>& dy, const ConvAxes& axes, const View<Wide<T>>& dw) {
  if (cpu::run_tuned<T>([&](auto isa) { conv_backward_weights(isa, x, dy, axes, dw); })) return;
  std::fill_n(dw.data, dw.shape.count(), 0);
  for_each_product(x, dw, axes, dy, [](T input, auto& d_weight, T d_output) { d_weight += d_output * input; });
}

}  // namespace agd
