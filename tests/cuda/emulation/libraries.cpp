// Stands in for cuDNN and cuBLASLt by evaluating what they are told, as their documentation defines it.

#include <cuda_runtime.h>

#include <vector>

#include "agd/core/indices.hpp"
#include "agd/cuda/launch.cuh"
#include "conv_graph.hpp"
#include "gemm.hpp"

namespace emulation {
namespace {

using agd::Index;
using agd::gpu::ConvGraph, agd::gpu::ConvOperands, agd::gpu::Dims, agd::gpu::Layout, agd::gpu::Pass;

/// Gives a 2D problem a third spatial axis, in front of the others.
agd::Shape with_depth(const Dims& dims, std::size_t leading, Index filler) {
  agd::Shape shape;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (i == leading && dims.size() == leading + 2) shape.push_back(filler);
    shape.push_back(dims[i]);
  }
  return shape;
}

template <class T>
agd::View<T> view_of(const void* data, const Layout& layout) {
  return {static_cast<T*>(const_cast<void*>(data)), with_depth(layout.dims, 2, 1), with_depth(layout.strides, 2, 0)};
}

/// Calls `product(offsets into x, w and y)` for each term of the cross-correlation.
template <class Product>
void for_each_term(const ConvGraph& g, const Product& product) {
  const auto x = view_of<char>(nullptr, g.x), w = view_of<char>(nullptr, g.w), y = view_of<char>(nullptr, g.y);
  const auto padding = with_depth(g.padding, 0, 0), stride = with_depth(g.stride, 0, 1);
  const auto dilation = with_depth(g.dilation, 0, 1);
  const Index inputs = w.shape[1], outputs = w.shape[0];
  const Index x_channel = x.strides[1], w_input = w.strides[1], w_output = w.strides[0], y_channel = y.strides[1];
  for (const auto out : agd::indices<5>(y.shape.with(1, 1))) {
    for (const auto tap : agd::indices<3>(w.shape.axes(2, 5))) {
      Index in_x = out[0] * x.strides[0], in_w = 0, in_y = out[0] * y.strides[0];
      bool inside = true;
      for (int i = 0; i < 3; ++i) {
        const Index at = out[i + 2] * stride[i] + tap[i] * dilation[i] - padding[i];
        inside = inside && at >= 0 && at < x.shape[i + 2];
        in_x += at * x.strides[i + 2];
        in_w += tap[i] * w.strides[i + 2];
        in_y += out[i + 2] * y.strides[i + 2];
      }
      for (Index k = 0; k < outputs && inside; ++k) {
        for (Index c = 0; c < inputs; ++c)
          product(in_x + c * x_channel, in_w + k * w_output + c * w_input, in_y + k * y_channel);
      }
    }
  }
}

template <class T>
void evaluate(const ConvGraph& g, const ConvOperands& operands) {
  const T *x = view_of<T>(operands.x, g.x).data, *w = view_of<T>(operands.w, g.w).data,
          *y = view_of<T>(operands.y, g.y).data;
  const auto result = view_of<T>(g.pass == Pass::forward ? y : g.pass == Pass::data_gradient ? x : w, g.result());
  std::vector<double> all_sums(result.shape.count());
  double* const sums = all_sums.data();
  if (g.pass == Pass::forward) for_each_term(g, [=](Index i, Index j, Index k) { sums[k] += x[i] * w[j]; });
  if (g.pass == Pass::data_gradient) for_each_term(g, [=](Index i, Index j, Index k) { sums[i] += y[k] * w[j]; });
  if (g.pass == Pass::weight_gradient) for_each_term(g, [=](Index i, Index j, Index k) { sums[j] += y[k] * x[i]; });

  const auto bias = view_of<T>(operands.bias, g.bias_layout()).broadcast_to(result.shape);
  for (const auto [n, c, d, i, j] : agd::indices<5>(result.shape)) {
    const Index offset = &result(n, c, d, i, j) - result.data;
    double sum = sums[offset];
    if (g.add) sum += static_cast<const T*>(operands.add)[offset];
    if (g.bias) sum += bias(n, c, d, i, j);
    result.data[offset] = static_cast<float>(g.relu && sum < 0 ? 0 : sum);
  }
}

bool is_consistent(const ConvGraph& g) {
  Dims y{g.x.dims[0], g.w.dims[0]};
  for (std::size_t i = 0; i < g.stride.size(); ++i) {
    y.push_back(1 + (g.x.dims[i + 2] + 2 * g.padding[i] - ((g.w.dims[i + 2] - 1) * g.dilation[i] + 1)) / g.stride[i]);
  }
  return y == g.y.dims && g.x.dims[1] == g.w.dims[1];
}

}  // namespace
}  // namespace emulation

std::string agd::gpu::run_graph(const ConvGraph& graph, const ConvOperands& operands) {
  require(emulation::is_consistent(graph), "cuDNN would refuse these dimensions");
  for (const void* address : {operands.x, operands.w, operands.y, operands.add, operands.bias}) {
    require(is_aligned(address), "cuDNN needs 16-byte alignment");
  }
  require(operands.add != (graph.pass == Pass::forward ? operands.y : operands.x), "cuDNN may not add in place");
  const bool fused = graph.add || graph.bias || graph.relu;
  if (fused && !emulation::has_fused_engines) return "no engine";
  emulation::counts.fused_convolutions += fused ? 1 : 0;
  emulation::enqueue(
      [=] { (graph.in_bf16 ? emulation::evaluate<bf16> : emulation::evaluate<float>)(graph, operands); });
  return {};
}

void agd::gpu::run_gemm(const Gemm& gemm) {
  const auto view = [&](const Matrices& m) {
    require(m.leading >= m.rows, "cuBLAS needs a leading dimension of at least the rows");
    const View<float> stored{const_cast<float*>(m.data), {gemm.batch, m.rows, m.columns}, {m.batch_step, 1, m.leading}};
    return m.transposed ? stored.permute({0, 2, 1}) : stored;
  };
  const View<float> a = view(gemm.a), b = view(gemm.b), c = view(gemm.c);
  require(!gemm.c.transposed && a.shape[2] == b.shape[1] && c.shape == a.shape.with(2, b.shape[2]),
          "cuBLAS would refuse these dimensions");
  emulation::enqueue([=] {
    for (const auto [n, i, j] : indices<3>(c.shape)) {
      double sum = 0;
      for (Index k = 0; k < a.shape[2]; ++k) sum += a(n, i, k) * b(n, k, j);
      c(n, i, j) = static_cast<float>(sum);
    }
  });
}
