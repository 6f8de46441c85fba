#pragma once

// What the heavy ops tell their kernels besides views. Every device gets the same description.

#include <algorithm>
#include <array>
#include <cmath>

#include "agd/core/device.hpp"
#include "agd/core/view.hpp"

namespace agd {

/// How a filter slides along one axis.
struct ConvAxis {
  Index stride = 1, padding = 0, dilation = 1;

  /// The input position that tap `tap` of output `output` reads. It may lie in the padding.
  AGD_HOST_DEVICE Index source(Index output, Index tap) const { return output * stride + tap * dilation - padding; }
};

/// Depth, height and width. A 2D convolution is a 3D one of depth 1.
using ConvAxes = std::array<ConvAxis, 3>;

/// What happens to each sum of a convolution before it is stored, in this order. Null skips a step.
template <class T>
struct Epilogue {
  const Wide<T>* scale = nullptr;  ///< One for each channel.
  const Wide<T>* bias = nullptr;   ///< One for each channel.
  const T* add = nullptr;          ///< Laid out like the output, and may be the output.
  bool relu = false;

  bool is_empty() const { return scale == nullptr && bias == nullptr && add == nullptr && !relu; }

  /// For the part of the output that starts at this channel and this offset.
  Epilogue from(Index channel, Index offset) const {
    const auto moved = [](const auto* array, Index by) { return array != nullptr ? array + by : nullptr; };
    return {moved(scale, channel), moved(bias, channel), moved(add, offset), relu};
  }

  AGD_HOST_DEVICE T operator()(Wide<T> sum, Index channel, Index offset) const {
    if (scale != nullptr) sum *= scale[channel];
    if (bias != nullptr) sum += bias[channel];
    if (add != nullptr) sum += add[offset];
    return relu && sum < 0 ? 0 : sum;
  }
};

/// N dense images of `pixels` × `channels`, and M arrays of one value for each channel.
template <class T, std::size_t N, std::size_t M>
struct ChannelOperands {
  Index pixels, channels;
  std::array<const T*, N> images;
  std::array<const Wide<T>*, M> per_channel;
};

/// How the rows of a matrix are normalised: `(x − mean) · inverse · scale + shift`.
template <class T>
struct RowNorm {
  T mean_share, square_share, epsilon;         ///< The shares turn a row's sums into its mean and its squared length.
  const T *scale = nullptr, *shift = nullptr;  ///< One for each column.
  T *mean = nullptr, *inverse = nullptr;       ///< One for each row. The forward pass fills them.

  AGD_HOST_DEVICE T inverse_length(T squares) const { return 1 / std::sqrt(squares * square_share + epsilon); }
};

/// How the cost volume compares a group of left features with a group of right ones.
enum class Matching { distance, correlation };

/// The arithmetic of that, for groups of `members` channels.
struct Comparison {
  Matching matching;
  Index members;

  /// What one channel adds to its group's sum.
  template <class T>
  AGD_HOST_DEVICE T term(T left, T right) const {
    return matching == Matching::distance ? (left - right) * (left - right) : left * right;
  }
  template <class T>
  AGD_HOST_DEVICE T result(T sum) const {
    return matching == Matching::distance ? std::sqrt(sum) : sum / T(members);
  }

  /// A feature's gradient is its group's `factor` times its own `slope`. There is none at distance 0.
  template <class T>
  AGD_HOST_DEVICE T factor(T result, T d_result) const {
    const T divisor = matching == Matching::distance ? result : T(members);
    return divisor > 0 ? d_result / divisor : 0;
  }
  template <class T>
  AGD_HOST_DEVICE T slope(T own, T other) const {
    return matching == Matching::distance ? own - other : other;
  }
};

/// The two views' arrays of one kind.
template <class T>
struct Stereo {
  T left, right;
};
template <class T>
Stereo(T, T) -> Stereo<T>;

/// Linear interpolation along one axis, from `inputs` samples to `outputs`.
struct Interpolation {
  Index inputs, outputs;
  bool align_corners = false;  ///< Whether the first and last samples coincide, instead of the outer edges.

  /// An output is `(1 − weight) · input[low] + weight · input[high]`.
  struct Blend {
    Index low, high;
    double weight;
  };

  AGD_HOST_DEVICE Blend operator[](Index output) const {
    const auto i = static_cast<double>(output), n = static_cast<double>(inputs), m = static_cast<double>(outputs);
    const double corners = outputs > 1 ? i * (n - 1) / (m - 1) : 0;
    const double position = std::clamp(align_corners ? corners : (i + 0.5) * n / m - 0.5, 0.0, n - 1);
    const auto low = static_cast<Index>(position);
    return {low, std::min(low + 1, inputs - 1), position - static_cast<double>(low)};
  }
};

/// From scores [N, levels, h, w] to [N, D, H, W].
struct Enlargement {
  Interpolation levels, rows, columns;
};

}  // namespace agd
