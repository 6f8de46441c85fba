#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/core/indices.hpp"
#include "agd/core/tensor.hpp"

namespace agd::stereo {

/// The errors of an estimate at the pixels whose truth is finite. Shares are in percent of `count()`.
class Errors {
 public:
  Errors(const Tensor<float>& estimate, const Tensor<float>& truth) {
    require(estimate.rank() == 2 && estimate.shape() == truth.shape(), "score: the estimate is ", estimate.shape(),
            " but the truth is ", truth.shape());
    for (const auto [y, x] : indices<2>(truth.shape())) {
      if (!is_finite(truth(y, x))) continue;
      ++known_;
      if (!is_finite(estimate(y, x))) continue;
      const double error = errors_.emplace_back(std::abs(estimate(y, x) - truth(y, x)));
      outliers_ += error > 3 && error > 0.05 * truth(y, x) ? 1 : 0;
    }
  }

  double known() const { return known_; }                               ///< Pixels with truth.
  double count() const { return static_cast<double>(errors_.size()); }  ///< Those that have an estimate too.

  double mean() const { return std::accumulate(errors_.begin(), errors_.end(), 0.0) / count(); }
  double rms() const {
    return std::sqrt(std::inner_product(errors_.begin(), errors_.end(), errors_.begin(), 0.0) / count());
  }
  double d1() const { return 100 * outliers_ / count(); }

  double share_above(double limit) const {
    return 100 * static_cast<double>(std::ranges::count_if(errors_, [=](double error) { return error > limit; })) /
           count();
  }

  /// Element ⌊percent · count / 100⌋ of the sorted errors.
  double quantile(Index percent) const {
    require(count() > 0 && percent >= 0 && percent < 100, "quantile: cannot take ", percent, "% of ", count(),
            " errors");
    std::vector<float> sorted = errors_;
    const auto element = sorted.begin() + std::ssize(sorted) * percent / 100;
    std::nth_element(sorted.begin(), element, sorted.end());
    return *element;
  }

 private:
  std::vector<float> errors_;
  double known_ = 0, outliers_ = 0;
};

/// Errors over the pixels whose truth is finite. Shares are in percent.
struct Scores {
  double epe = 0;                       ///< The mean error, in pixels.
  double d1 = 0;                        ///< Off by more than 3 px and more than 5%.
  double bad1 = 0, bad2 = 0, bad3 = 0;  ///< Off by more than 1, 2 and 3 px.
};

inline Scores score(const Tensor<float>& estimate, const Tensor<float>& truth) {
  const Errors errors(estimate, truth);
  require(errors.known() > 0, "score: no pixel of the truth is known");
  require(errors.count() == errors.known(), "score: the estimate has no value at ", errors.known() - errors.count(),
          " pixels with truth");
  return {errors.mean(), errors.d1(), errors.share_above(1), errors.share_above(2), errors.share_above(3)};
}

/// The means of per-image values.
inline Scores mean_scores(const std::vector<Scores>& images) {
  require(!images.empty(), "mean_scores: there are no images");
  Scores mean;
  for (const auto field : {&Scores::epe, &Scores::d1, &Scores::bad1, &Scores::bad2, &Scores::bad3}) {
    for (const Scores& image : images) mean.*field += image.*field;
    mean.*field /= static_cast<double>(images.size());
  }
  return mean;
}

}  // namespace agd::stereo
