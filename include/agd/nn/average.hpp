#pragma once

#include <array>
#include <vector>

#include "agd/nn/module.hpp"

namespace agd::nn {

template <class T>
struct MoveAverage {
  const T* share;
  AGD_HOST_DEVICE void operator()(T& average, T value) const { average += *share * (value - average); }
};

/// Moves each of `averages` towards its namesake in `state`, by the share of the way that one-element tensor gives.
template <class Tensor>
void move_averages(const std::vector<Named<Tensor>>& averages, const std::vector<Named<Tensor>>& state,
                   const Tensor& share) {
  using T = typename Tensor::Element;
  std::vector<std::array<View<T>, 2>> pairs;
  pairs.reserve(averages.size());
  for (std::size_t i = 0; i < averages.size(); ++i)
    pairs.push_back({averages[i].tensor.view(), state.at(i).tensor.view()});
  for_each_of(Tensor::device, MoveAverage<T>{share.data()}, pairs);
}

}  // namespace agd::nn
