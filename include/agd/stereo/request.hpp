#pragma once

// What a matcher is asked, and what it answers.

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// The disparities to search: from `min` up to, but without, `max`. The span is rounded up to a multiple of 16.
struct Range {
  static constexpr Index limit = 4096, multiple = 16;
  Index min = 0, max = 192;

  void check() const {
    require(-limit <= min && min < max && max <= limit, "cannot search disparities from ", min, " to ", max,
            ": the minimum must be below the maximum, and both within ", limit, " of 0");
  }
  bool operator==(const Range&) const = default;
};

struct Request {
  std::optional<Index> min{}, max{};  ///< Of the disparities to search. What is left open, the coarse pass chooses.
  bool confidence = false, right_view = false;
  bool cross_check = false;  ///< Makes a pixel `unknown` unless the right view's map agrees within 1 px and 2%.
  bool survey = true;        ///< Without the coarse pass there are no warnings, and an open range is 0 to 192.
  std::function<void(double)> progress{};  ///< Hears, on the calling thread, the share that is done. The last is 1.
  std::stop_token stop{};                  ///< Makes the match throw `Cancelled` before its next layer.

  /// What is searched unless the coarse pass finds better.
  Range range() const { return {min.value_or(0), max.value_or(std::max<Index>(min.value_or(0), 0) + 192)}; }
};

struct Cancelled : Error {
  Cancelled() : Error("the match was cancelled") {}
};

struct Estimate {
  Tensor<float> disparity{}, confidence{}, right_disparity{};  ///< [H, W], or undefined if not asked for.
  Range range{};                                               ///< What was searched, which holds every disparity.
  Index reduction = 1;  ///< How many times the views were shrunk, for the cost volume to fit in a few gigabytes.
  std::vector<std::string> warnings{};
};

}  // namespace agd::stereo
