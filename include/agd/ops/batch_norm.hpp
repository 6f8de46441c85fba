#pragma once

// Batch normalisation over the last axis, together with the sum and the ReLU that usually follow it.

#include <cmath>
#include <limits>

#include "agd/core/team.hpp"
#include "agd/cpu/channel_loops.hpp"
#include "agd/ops/arithmetic.hpp"
#include "agd/ops/relu.hpp"

namespace agd {

/// What follows a layer: first the sum, then the ReLU. Saying so in the call lets one pass do it all.
template <class Tensor>
struct Then {
  Tensor add{};
  bool relu = false;
};

/// The mean and the variance of each channel.
template <class Tensor>
struct Moments {
  Tensor mean, variance;
  bool of_input = false;  ///< Whether they are those of the very batch to normalise, and so pass gradient to it.
};

// On a GPU each loop over the channels is a launch, so these functors do all that can be done together.

/// From the sums of the deviations from a centre, and of their squares. `share` is 1 over the number of terms.
template <class T>
struct MomentsOfSums {
  T share;
  AGD_HOST_DEVICE void operator()(T& mean, T& variance, T centre, T sum, T squares) const {
    mean = centre + sum * share;
    variance = Relu{}(squares * share - Square{}(sum * share));
  }
};

template <class T>
AGD_HOST_DEVICE T inverse_deviation(T variance) {
  return 1 / std::sqrt(variance + T(1e-5));
}

/// Also copies the mean and the shift, because running statistics and weights may move on before the backward pass.
struct NormalizingFactors {
  template <class T>
  AGD_HOST_DEVICE void operator()(T& centre, T& gain, T& bias, T& inverse, T mean, T variance, T scale, T shift) const {
    inverse = inverse_deviation(variance);
    centre = mean;
    gain = scale * inverse;
    bias = shift;
  }
};

template <class T>
struct GradientFactors {
  T share;
  /// The totals are over the whole batch, of which these sums may be a share.
  AGD_HOST_DEVICE void operator()(T& d_scale, T& mean_dy, T& slope, T d_gain, T total_d_shift, T total_d_gain,
                                  T inverse) const {
    d_scale = d_gain * inverse;
    mean_dy = total_d_shift * share;
    slope = total_d_gain * inverse * inverse * share;
  }
};

template <class T>
struct Normalize {
  T floor;  ///< 0 makes a ReLU, and the lowest number none.

  explicit Normalize(bool relu) : floor(relu ? 0 : std::numeric_limits<T>::lowest()) {}

  AGD_HOST_DEVICE T operator()(T x, T mean, T gain, T shift) const { return (*this)(x, 0, mean, gain, shift); }
  AGD_HOST_DEVICE T operator()(T x, T addend, T mean, T gain, T shift) const {
    const T y = (x - mean) * gain + shift + addend;
    return y < floor ? floor : y;
  }
};

/// The gradient before the ReLU. It tells from x where that was shut, so that the output need not be kept.
template <class T>
struct PassedGradient {
  Normalize<T> forward;

  AGD_HOST_DEVICE T operator()(T dy, T x, T mean, T gain, T shift) const {
    return (x - mean) * gain + shift <= forward.floor ? 0 : dy;
  }
};
template <class T>
struct GradientTimesDeviation {
  PassedGradient<T> passed;

  AGD_HOST_DEVICE T operator()(T dy, T x, T mean, T gain, T shift) const {
    return passed(dy, x, mean, gain, shift) * (x - mean);
  }
};

/// A batch cannot change its own normalised mean or variance, so those two directions are taken out of dy.
template <class T>
struct NormalizeGradient {
  PassedGradient<T> passed;

  AGD_HOST_DEVICE T operator()(T dy, T x, T mean, T gain, T shift, T mean_dy, T slope) const {
    return gain * (passed(dy, x, mean, gain, shift) - mean_dy - (x - mean) * slope);
  }
};

/// The mean and the biased variance of each channel of x, or of the batch that `pooling()` says it is a share of.
template <class T, class Device>
Moments<Tensor<Wide<T>, Device>> moments(const Tensor<T, Device>& x) {
  require(x.rank() >= 2 && x.count() > x.size(-1), "batch_norm: training needs more than one value in each channel of ",
          x.shape());
  // One pass gives both moments. Taken about the mean of a sample, they lose no digits to cancellation.
  const Index channels = x.size(-1), pixels = x.count() / channels;
  const auto dense = x.dense(),
             sample = dense.viewed(View<T>{dense.data(), {pixels, channels}}.slice(0, 0, pixels, pixels / 61 + 1));
  using W = Wide<T>;
  const auto centre = reduce(Add{}, {channels}, Affine<W>{1 / W(sample.size(0)), 0}, sample);
  const auto [sum, squares] = sum_channels(Deviation<1>{}, Deviation<2>{}, std::array{dense}, std::array{centre});
  const auto [mean, variance] = map_to<2>(MomentsOfSums<W>{1 / W(pixels)}, centre, sum, squares);
  const Pooling batch = pooling();
  if (!batch.shared()) return {mean, variance, true};
  const NoTape no_tape;
  const auto whole_mean = batch.sum(W(batch.share) * mean), offset = mean - whole_mean;
  return {whole_mean, batch.sum(W(batch.share) * (variance + offset * offset)), true};
}

/// `scale · (x − mean) / √(variance + 10⁻⁵) + shift` for each channel, and then `then`.
template <class T, class Device>
Tensor<T, Device> batch_norm(const Tensor<T, Device>& x, const Moments<Tensor<Wide<T>, Device>>& statistics,
                             const Tensor<Wide<T>, Device>& scale, const Tensor<Wide<T>, Device>& shift,
                             const Then<Tensor<T, Device>>& then = {}) {
  for (const auto& each : std::array{statistics.mean, statistics.variance, scale, shift}) {
    require(x.rank() >= 2 && each.shape() == Shape{x.size(-1)}, "batch_norm: ", each.shape(),
            " is not one value for each channel of ", x.shape());
  }
  require(!then.add.defined() || then.add.shape() == x.shape(), "batch_norm: cannot add ", then.add.shape(), " to ",
          x.shape());
  using W = Wide<T>;
  const auto factors = map_to<4>(NormalizingFactors{}, statistics.mean, statistics.variance, scale, shift);
  const auto &mean = factors[0], &gain = factors[1], &bias = factors[2], &inverse = factors[3];
  const std::array channels{mean, gain, bias};
  const bool adds = then.add.defined();
  const auto normalized = [=, f = Normalize<W>(then.relu)] { return map_channels(f, std::array{x}, channels); };
  const auto y = adds ? map_channels(Normalize<W>(then.relu), std::array{x, then.add}, channels) : normalized();

  const PassedGradient<W> passed{Normalize<W>(then.relu && !adds)};
  const auto rectified_sum = then.relu && adds ? y : Tensor<T, Device>();
  const Pooling batch = statistics.of_input ? pooling() : Pooling{nullptr, 0};
  const W share = x.count() > 0 ? W(batch.share) * W(x.size(-1)) / W(x.count()) : 0;
  const auto backward = [=](const Tensor<T, Device>& d_out) {
    const bool spare = d_out.is_sole_owner();
    const auto dy =
        rectified_sum.defined() ? map_channels(ReluGradient{}, std::array{d_out, rectified_sum}, {}, spare) : d_out;
    const auto [d_shift, d_gain] = sum_channels(passed, GradientTimesDeviation<W>{passed}, std::array{dy, x}, channels);
    const auto total_d_shift = batch.sum(d_shift);
    const auto [d_scale, mean_dy, slope] =
        map_to<3>(GradientFactors<W>{share}, d_gain, total_d_shift, batch.sum(d_gain), inverse);
    const auto dx = map_channels(NormalizeGradient<W>{passed}, std::array{dy, x},
                                 std::array{mean, gain, bias, mean_dy, slope}, spare && !adds);
    return Gradients{dx, d_scale, d_shift, adds ? dy : AnyTensor()};
  };
  auto result = record(y, {x, scale, shift, then.add}, backward);
  if (!adds) offer_remake(result, normalized);
  return result;
}

}  // namespace agd
