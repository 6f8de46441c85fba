#pragma once

// A convolution in cuDNN's terms. These are plain values, so tests can evaluate what they describe.

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "agd/core/kernel_types.hpp"

namespace agd::gpu {

using Dims = std::vector<std::int64_t>;

/// cuDNN orders the axes N, C, (D,) H, W, or K, C, (T,) R, S for a filter. Only the strides put the channels last.
struct Layout {
  Dims dims, strides;
  auto operator<=>(const Layout&) const = default;
};

enum class Pass { forward, data_gradient, weight_gradient };

/// y = x ⋆ w, or one of its gradients. The pass's result then goes through the sum, the bias and the ReLU.
struct ConvGraph {
  Pass pass;
  Layout x, w, y;
  Dims padding{}, stride{}, dilation{};
  bool in_bf16 = false, tf32 = false;
  bool add = false, bias = false, relu = false;

  auto operator<=>(const ConvGraph&) const = default;

  const Layout& result() const { return pass == Pass::forward ? y : pass == Pass::data_gradient ? x : w; }

  Layout bias_layout() const {
    const std::int64_t channels = result().dims[1];
    Layout layout{Dims(x.dims.size(), 1), Dims(x.dims.size(), channels)};
    layout.dims[1] = channels;
    layout.strides[1] = 1;
    return layout;
  }
};

/// All have the graph's type and are aligned to 16 bytes. A gradient takes the place of what it is the gradient of.
struct ConvOperands {
  const void *x, *w, *y;
  const void *add = nullptr, *bias = nullptr;
};

/// From the dense [N, D, H, W, C] shapes of the ops. A depth of 1 makes it a 2D convolution, which has more engines.
inline ConvGraph describe_conv(Pass pass, const Shape& x, const Shape& w, const Shape& y, const ConvAxes& axes) {
  const int first = x[1] == 1 && w[1] == 1 && axes[0].padding == 0 ? 1 : 0;
  const auto layout = [first](const Shape& shape) {
    const Shape strides = dense_strides(shape);
    Layout result{{shape[0], shape[4]}, {strides[0], strides[4]}};
    result.dims.insert(result.dims.end(), shape.begin() + 1 + first, shape.end() - 1);
    result.strides.insert(result.strides.end(), strides.begin() + 1 + first, strides.end() - 1);
    return result;
  };
  ConvGraph graph{pass, layout(x), layout(w), layout(y)};
  for (int axis = first; axis < 3; ++axis) {
    graph.padding.push_back(axes[axis].padding);
    graph.stride.push_back(axes[axis].stride);
    graph.dilation.push_back(axes[axis].dilation);
  }
  return graph;
}

/// Some releases, numbered as `cudnnGetVersion` does, silently get 3D convolutions on the tensor cores wrong.
inline bool may_be_wrong(const ConvGraph& graph, std::size_t version) {
  if (graph.stride.size() < 3) return false;
  return graph.in_bf16 ? version >= 90800 && version < 91500 : graph.tf32 && version >= 91002 && version < 91600;
}

struct Engine {
  std::string name{}, refusal{};
};

/// What cuDNN would run the graph on, asked without a GPU. `gpu` describes one in the JSON of cuDNN's device
/// properties.
Engine find_engine(const ConvGraph& conv, const std::string& gpu);

/// Queues the graph, or returns why no engine can run it.
[[nodiscard]] std::string run_graph(const ConvGraph& graph, const ConvOperands& operands);

}  // namespace agd::gpu
