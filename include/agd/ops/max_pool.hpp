#pragma once

#include <cmath>

#include "agd/autodiff/tape.hpp"
#include "agd/core/indices.hpp"

namespace agd {

struct KeepLarger {  // A NaN wins, so that it is not hidden.
  template <class T>
  AGD_HOST_DEVICE void operator()(T& largest, T x) const {
    const bool wins = int(Wide<T>(x) > Wide<T>(largest)) + int(std::isnan(Wide<T>(x))) > 0;
    if constexpr (std::is_same_v<T, bf16>) {
      largest.bits = wins ? x.bits : largest.bits;  // A choice between structs would not vectorise.
    } else {
      largest = wins ? x : largest;
    }
  }
};

/// The first tap that equals its window's largest takes the gradient.
struct ClaimGradient {
  template <class T>
  AGD_HOST_DEVICE void operator()(T& dx, T& unclaimed, T x, T largest) const {
    const Wide<T> claimed = Wide<T>(x) == Wide<T>(largest) ? Wide<T>(unclaimed) : 0;
    dx = dx + claimed;
    unclaimed = unclaimed - claimed;
  }
};

/// Calls `visit(in, out)` for each tap of a square window. Those two functions cut an input and an output down to the
/// pixels that meet through this tap, so each tap is one plain loop, on any device.
template <class Visit>
void for_each_tap(const Shape& x, const Shape& y, Index size, const ConvAxis& slide, const Visit& visit) {
  for (const auto tap : indices<2>({size, size})) {
    std::array<Index, 2> first{}, last{};
    for (int i = 0; i < 2; ++i) {
      first[i] = divide_up(std::max<Index>(slide.padding - tap[i], 0), slide.stride);
      last[i] = std::min(y[i + 1], divide_up(std::max<Index>(x[i + 1] + slide.padding - tap[i], 0), slide.stride));
    }
    if (first[0] >= last[0] || first[1] >= last[1]) continue;
    const auto along = [&](const auto& view, int i) {
      return view.slice(i + 1, slide.source(first[i], tap[i]), slide.source(last[i] - 1, tap[i]) + 1, slide.stride);
    };
    visit([&](const auto& in) { return along(along(in.view(), 0), 1); },
          [&](const auto& out) { return out.view().slice(1, first[0], last[0]).slice(2, first[1], last[1]); });
  }
}

/// The largest value in each `size` × `size` window of [N, H, W, C]. The padding never wins.
template <class T, class Device>
Tensor<T, Device> max_pool(const Tensor<T, Device>& x, Index size, Index stride, Index padding = 0) {
  require(x.rank() == 4 && x.count() > 0 && size > 0 && stride > 0 && padding >= 0 && 2 * padding <= size &&
              std::min(x.size(1), x.size(2)) + 2 * padding >= size,
          "max_pool: cannot slide a window of ", size, " with stride ", stride, " and padding ", padding, " over ",
          x.shape(), ", as [N, H, W, C]");
  const auto windows = [&](int axis) { return (x.size(axis) + 2 * padding - size) / stride + 1; };
  const auto y = x.full({x.size(0), windows(1), windows(2), x.size(3)}, T(-INFINITY));
  for_each_tap(x.shape(), y.shape(), size, {stride, padding},
               [&](auto in, auto out) { for_each(Device{}, KeepLarger{}, out(y), in(x)); });
  return record(y, {x}, [=, input = saved(x)](const Tensor<T, Device>& dy) {
    const auto values = input(), dx = dy.zeros(values.shape()), unclaimed = dy.clone();
    for_each_tap(dx.shape(), y.shape(), size, {stride, padding}, [&](auto in, auto out) {
      for_each(Device{}, ClaimGradient{}, in(dx), out(unclaimed), in(values), out(y));
    });
    return Gradients{dx};
  });
}

}  // namespace agd
