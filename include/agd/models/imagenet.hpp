#pragma once

#include "agd/ops/arithmetic.hpp"

namespace agd::imagenet {

struct Standardize {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x, T mean, T deviation) const {
    return (x - mean) / deviation;
  }
};

/// RGB from 0 to 1, [N, H, W, 3], as the networks expect it: with ImageNet's mean and deviation taken out.
template <class T, class Device>
Tensor<T, Device> normalize(const Tensor<T, Device>& rgb) {
  const auto mean = rgb.from({3}, {T(0.485), T(0.456), T(0.406)}),
             deviation = rgb.from({3}, {T(0.229), T(0.224), T(0.225)});
  return record(map(Standardize{}, rgb, mean, deviation), {rgb},
                [=](const auto& dy) { return Gradients{dy / deviation}; });
}

}  // namespace agd::imagenet
