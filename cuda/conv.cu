// The three passes of a convolution: what has to happen around cuDNN's graph.

#include "agd/cuda/loops.cuh"
#include "agd/ops/arithmetic.hpp"
#include "conv_graph.hpp"
#include "deep_product.cuh"
#include "taps.cuh"

namespace agd {
namespace gpu {
namespace {

/// The dense array with the type and the alignment that cuDNN needs, copied only if need be.
template <class To, class From>
Buffer<To> operand(const View<const From>& view) {
  return is_aligned(view.data) ? borrowed(view).template as<To>() : borrowed(view).template clone<To>();
}

/// cuDNN derives the smaller image's size from the larger one's. A transposed convolution whose output padding reaches
/// its stride has fewer pixels than that, so they are padded with zeros or cropped.
Shape narrow_shape(Shape narrow, const Shape& wide, const Shape& filter, const ConvAxes& axes) {
  for (int i = 0; i < 3; ++i) {
    narrow[i + 1] = (wide[i + 1] - 1 + axes[i].padding - axes[i].source(0, filter[i + 1] - 1)) / axes[i].stride + 1;
  }
  return narrow;
}

template <class T>
Buffer<T> narrow_operand(const View<const T>& narrow, const Shape& wide, const Shape& filter, const ConvAxes& axes) {
  const Shape expected = narrow_shape(narrow.shape, wide, filter, axes);
  if (expected == narrow.shape) return operand<T>(narrow);
  auto padded = Buffer<T>::zeros(expected);
  padded.viewed({padded.data(), narrow.shape, padded.view().strides}).assign(borrowed(narrow));
  return padded;
}

/// The filter as T, with the epilogue's scale multiplied in. `axis` holds the result's channels.
template <class T>
Buffer<T> scaled_filter(const View<const float>& w, const float* scale, int axis) {
  if (scale == nullptr) return operand<T>(w);
  auto scaled = Buffer<T>::empty(w.shape);
  const View<const float> factors{scale, w.shape, Shape{0, 0, 0, 0, 0}.with(axis, 1)};
  for_each(Cuda{}, Store<Multiply>{}, scaled.view(), w, factors);
  return scaled;
}

template <class T>
ConvGraph graph_for(Pass pass, const Shape& x, const Shape& w, const Shape& y, const ConvAxes& axes) {
  ConvGraph graph = describe_conv(pass, x, w, y, axes);
  graph.in_bf16 = std::is_same_v<T, bf16>;
  graph.tf32 = !graph.in_bf16 && Turn().tf32_allowed();
  return graph;
}

void run_or_fail(const ConvGraph& graph, const ConvOperands& operands, const Shape& result) {
  const std::string refusal = run_graph(graph, operands);
  require(refusal.empty(), "conv: cannot compute a result of shape ", result, "; ", refusal);
}

template <int Width, class T>
__global__ void finish_sums(Epilogue<T> epilogue, const T* sums, Index count, Index channels, T* result) {
  const Index offset = thread_index() * Width, channel = offset % channels;
  if (offset >= count) return;
  auto pack = Pack<T, Width>::load(sums + offset);
  const auto addend = epilogue.add != nullptr ? Pack<T, Width>::load(epilogue.add + offset) : Pack<T, Width>{};
  epilogue.add = addend.at;
  AGD_UNROLL for (int i = 0; i < Width; ++i) pack.at[i] = epilogue(pack.at[i], channel + i, i);
  pack.store(result + offset);
}

/// Runs the pass from `in` to `out` as one graph with its epilogue if an engine can, and else applies that afterwards.
template <class T>
void slide(const ConvGraph& graph, const T* in, const View<const float>& w, Epilogue<T> epilogue, const View<T>& out) {
  const bool forward = graph.pass == Pass::forward;
  const Buffer<T> filter = scaled_filter<T>(w, std::exchange(epilogue.scale, nullptr), forward ? 0 : 4);
  const auto into = [&](const T* result) {
    return ConvOperands{forward ? in : result, filter.data(), forward ? result : in};
  };
  const Index count = out.shape.count(), channels = out.shape[4];
  const bool direct = is_aligned(out.data) && epilogue.add != out.data;

  ConvGraph fused = graph;
  fused.add = epilogue.add != nullptr;
  fused.bias = epilogue.bias != nullptr;
  fused.relu = epilogue.relu;
  if (direct && fused == graph) return run_or_fail(graph, into(out.data), out.shape);
  if (direct && is_aligned(epilogue.add)) {
    const auto bias = fused.bias ? operand<T>(View<const float>{epilogue.bias, {channels}}) : Buffer<T>();
    ConvOperands operands = into(out.data);
    operands.add = epilogue.add;
    operands.bias = bias.data();
    if (run_graph(fused, operands).empty()) return;
  }

  const auto sums = direct ? Buffer<T>::borrow(out) : Buffer<T>::empty(out.shape);
  run_or_fail(graph, into(sums.data()), out.shape);
  const std::array<const T*, 2> packed{out.data, epilogue.add};
  with_pack_width(channels, packed, [&]<int Width>(std::integral_constant<int, Width>) {
    launch_threads(finish_sums<Width, T>, count / Width, epilogue, sums.data(), count, channels, out.data);
  });
}

/// For each tap, the pixel of `x` that meets each pixel of the result.
struct TapRows {
  const float* data;
  Window window;
  Index count, line_step = 1;

  __device__ Index row(Index tap, Index pixel) const {
    const Index source = window.source(window.y.place_of(pixel), window.filter.place_of(tap));
    return source < 0 ? no_row : source * count;
  }
};

/// A narrow layer's gradient is a few very long sums. In fp32, cuDNN shares those out only by atomics.
bool has_deep_gradient(const Shape& dw) { return dw[0] * dw[4] <= 64 * 64 && !Turn().tf32_allowed(); }

void deep_weight_gradient(const View<const float>& x, const View<const float>& dy, const ConvAxes& axes,
                          const View<float>& dw) {
  const Index outputs = dw.shape[0], inputs = dw.shape[4], taps = dw.shape.axes(1, 4).count();
  deep_product(StridedRows{dy.data, outputs, 1, 0, outputs},
               TapRows{x.data, {x.shape, dw.shape, dy.shape, axes}, inputs}, dy.shape.count() / outputs,
               View<float>{dw.data, {outputs, taps, inputs}}.permute({1, 0, 2}));
}

}  // namespace
}  // namespace gpu

template <class T>
void conv_forward(Cuda, const Input<T>& x, const Input<float>& w, const ConvAxes& axes, const Epilogue<T>& epilogue,
                  const View<T>& y) {
  using namespace gpu;
  if (goes_by_taps(w.shape, axes)) {
    const auto filter = filter_of_taps(w);
    const auto taps = Buffer<T>::empty(x.shape.with(4, filter.size(0)));
    conv_forward<T>(Cuda{}, x, filter.view(), {}, {}, taps.view());
    return collect_taps(taps, {x.shape, w.shape, y.shape, axes}, epilogue, y);
  }
  const auto input = operand<T>(x);
  const Shape full = narrow_shape(y.shape, x.shape, w.shape, axes);
  const auto result = full == y.shape ? Buffer<T>::borrow(y) : Buffer<T>::empty(full);
  slide(graph_for<T>(Pass::forward, x.shape, w.shape, full, axes), input.data(), w, epilogue, result.view());
  // Only the gradient of a transposed convolution is ever cropped, and that has no epilogue.
  if (full != y.shape) for_each(Cuda{}, Assign{}, y, View<T>{result.data(), y.shape, result.view().strides});
}

template <class T>
void conv_backward_data(Cuda, const Input<T>& dy, const Input<float>& w, const ConvAxes& axes,
                        const Epilogue<T>& epilogue, const View<T>& dx) {
  using namespace gpu;
  if (goes_by_taps(w.shape, axes)) {
    const auto taps = spread_to_taps(dy, {dx.shape, w.shape, dy.shape, axes});
    return conv_backward_data<T>(Cuda{}, taps.view(), filter_of_taps(w).view(), {}, epilogue, dx);
  }
  const auto input = narrow_operand(dy, dx.shape, w.shape, axes);
  slide(graph_for<T>(Pass::data_gradient, dx.shape, w.shape, input.shape(), axes), input.data(), w, epilogue, dx);
}

template <class T>
void conv_backward_weights(Cuda, const Input<T>& x, const Input<T>& dy, const ConvAxes& axes, const View<float>& dw) {
  using namespace gpu;
  if (goes_by_taps(dw.shape, axes)) {
    const auto taps = spread_to_taps(dy, {x.shape, dw.shape, dy.shape, axes});
    const auto d_filter = Buffer<float>::empty(Shape{taps.size(4), 1, 1, 1, x.shape[4]});
    conv_backward_weights<T>(Cuda{}, x, taps.view(), {}, d_filter.view());
    return for_each(Cuda{}, Assign{}, dw, View<float>{d_filter.data(), dw.shape});
  }
  if constexpr (std::is_same_v<T, float>) {
    if (has_deep_gradient(dw.shape)) return deep_weight_gradient(x, dy, axes, dw);
  }
  const auto wide = operand<T>(x), narrow = narrow_operand(dy, x.shape, dw.shape, axes);
  const ConvGraph graph = graph_for<T>(Pass::weight_gradient, x.shape, dw.shape, narrow.shape(), axes);
  if constexpr (std::is_same_v<T, float>) {
    run_or_fail(graph, {wide.data(), dw.data, narrow.data()}, dw.shape);
  } else {  // The engines sum in float, but most store only the type that they read.
    const auto rounded = Buffer<T>::empty(dw.shape);
    run_or_fail(graph, {wide.data(), rounded.data(), narrow.data()}, dw.shape);
    for_each(Cuda{}, Assign{}, dw, rounded.view());
  }
}

template void conv_forward(Cuda, const Input<float>&, const Input<float>&, const ConvAxes&, const Epilogue<float>&,
                           const View<float>&);
template void conv_backward_data(Cuda, const Input<float>&, const Input<float>&, const ConvAxes&,
                                 const Epilogue<float>&, const View<float>&);
template void conv_backward_weights<float>(Cuda, const Input<float>&, const Input<float>&, const ConvAxes&,
                                           const View<float>&);
template void conv_forward(Cuda, const Input<bf16>&, const Input<float>&, const ConvAxes&, const Epilogue<bf16>&,
                           const View<bf16>&);
template void conv_backward_data(Cuda, const Input<bf16>&, const Input<float>&, const ConvAxes&, const Epilogue<bf16>&,
                                 const View<bf16>&);
template void conv_backward_weights<bf16>(Cuda, const Input<bf16>&, const Input<bf16>&, const ConvAxes&,
                                          const View<float>&);

}  // namespace agd
