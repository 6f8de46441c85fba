#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "agd/core/tensor.hpp"

namespace agd {

/// Seeded random numbers (SplitMix64). Unlike those of `<random>`, they do not depend on the standard library.
class Random {
 public:
  /// The streams of one seed are independent, so that sample i need not wait for sample i − 1.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed + golden) + stream)) {}

  std::uint64_t bits() { return mix(state_ += golden); }

  /// From `low` up to, but without, `high`.
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
  }

  /// From `low` to `high`, both included.
  Index integer(Index low, Index high) {
    require(low <= high, "integer: the range from ", low, " to ", high, " is empty");
    return low + static_cast<Index>(bits() % (static_cast<std::uint64_t>(high - low) + 1));
  }

  bool chance(double probability) { return uniform() < probability; }

  template <class Items>
  void shuffle(Items& items) {
    for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[integer(0, i)]);
  }

  double normal(double mean = 0, double deviation = 1) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// A tensor of such numbers: `random.uniform<Tensor<float>>({2, 3})`.
  template <class Tensor>
  Tensor uniform(const Shape& shape, double low = 0, double high = 1) {
    return draw<Tensor>(shape, [&] { return uniform(low, high); });
  }

  template <class Tensor>
  Tensor normal(const Shape& shape, double mean = 0, double deviation = 1) {
    return draw<Tensor>(shape, [&] { return normal(mean, deviation); });
  }

 private:
  static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  template <class Tensor, class Next>
  static Tensor draw(const Shape& shape, Next next) {
    std::vector<typename Tensor::Element> values(shape.count());
    for (auto& value : values) value = static_cast<typename Tensor::Element>(next());
    return Tensor::from(shape, values);
  }

  std::uint64_t state_;
};

}  // namespace agd
