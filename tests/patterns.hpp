#pragma once

// Weights and inputs from a formula that record_reference.py repeats, so that PyTorch's recorded answers stay small.

#include <map>

#include "agd/io/state.hpp"
#include "support.hpp"

namespace test {

inline Doubles pattern(const std::string& name, const Shape& shape) {
  Index seed = 0;
  for (Index i = 0; i < std::ssize(name); ++i) seed += (i + 1) * name[i];
  Doubles values = Doubles::empty(shape);
  for (Index i = 0, count = shape.count(); i < count; ++i) {
    values.data()[i] = static_cast<double>((i * i * 7919 + i * (104729 + seed) + seed * seed) % 1000003) / 500001 - 1;
  }
  return values;
}

inline Doubles patterned_weight(const std::string& name, const Shape& shape) {
  const Doubles values = pattern(name, shape);
  if (shape.rank() > 1)
    return values * (shape[0] == 1 ? 0.1 : 1) * std::sqrt(4.0 / static_cast<double>(shape.with(0, 1).count()));
  return name.ends_with("bias") || name.ends_with("running_mean") ? 0.2 * values : 0.8 + 0.3 * values;
}

template <class T>
void fill_with_patterns(const nn::Module<Tensor<T>>& network) {
  for (const auto& entry : network.state()) {
    const Tensor<T> target = io::in_file_order(entry.tensor);
    target.assign(patterned_weight(entry.name, target.shape()));
  }
}

/// Checks one number for each tensor, in the order of their names: its product with a pattern.
inline void check_fingerprints(const std::map<std::string, Doubles>& tensors, const Doubles& expected,
                               double tolerance) {
  REQUIRE(std::ssize(tensors) == expected.count());
  Index i = 0;
  for (const auto& named : tensors) {
    const Doubles tensor = io::in_file_order(named.second);
    CHECK_MESSAGE(
        sum(tensor * pattern("probe", tensor.shape())).item() == doctest::Approx(expected(i++)).epsilon(tolerance),
        named.first);
  }
}

/// Checks the gradients `found`, and the running statistics after that step.
inline void check_training(const nn::Module<Doubles>& network, const std::vector<Doubles>& found,
                           const std::map<std::string, Doubles>& recording, const std::string& variant,
                           double tolerance) {
  std::map<std::string, Doubles> gradients, statistics;
  for (const auto& entry : network.state()) {
    if (entry.trained) gradients.emplace(entry.name, found[gradients.size()]);
    if (!entry.trained) statistics.emplace(entry.name, entry.tensor);
  }
  check_fingerprints(gradients, recording.at(variant + ".gradients"), tolerance);
  check_fingerprints(statistics, recording.at(variant + ".statistics"), tolerance);
}

}  // namespace test
