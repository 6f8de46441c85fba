#pragma once

// OpenCV's matrices as a matcher's input and output. It needs OpenCV's core module alone.

#include <opencv2/core.hpp>

#include "agd/stereo/matcher.hpp"
#include "agd/stereo/pair.hpp"

namespace agd::stereo {

/// Grey, BGR or BGRA, as OpenCV orders them, in 8 bits, 16 bits or floats. A region of a larger matrix does too.
inline Image image_of(const cv::Mat& image) {
  require(!image.empty(), "the cv::Mat is empty");
  const int depth = image.depth();
  require(image.dims == 2 && image.channels() <= 4 && (depth == CV_8U || depth == CV_16U || depth == CV_32F),
          "the cv::Mat must be an image of CV_8U, CV_16U or CV_32F with 1 to 4 channels, not ",
          cv::typeToString(image.type()));
  const Layout layout = std::array{Layout::grey, Layout::grey_alpha, Layout::bgr, Layout::bgra}[image.channels() - 1];
  const auto view = [&](const auto* pixels) {
    return Image(pixels, image.cols, image.rows, layout, {static_cast<Index>(image.step[0])},
                 std::make_shared<cv::Mat>(image));
  };
  if (depth == CV_8U) return view(image.ptr<std::uint8_t>());
  return depth == CV_16U ? view(image.ptr<std::uint16_t>()) : view(image.ptr<float>());
}

inline Map map_of(cv::Mat& values) {
  require(values.dims == 2 && values.type() == CV_32FC1, "the cv::Mat must be allocated, as CV_32FC1");
  return {values.ptr<float>(), values.cols, values.rows, {static_cast<Index>(values.step[0])}};
}

/// In place of `cv::StereoMatcher::compute`: `disparity` becomes CV_16S, in sixteenths of a pixel. A pixel that the
/// cross check drops gets one whole disparity below the range, as there.
inline Estimate compute(const Matcher& matcher, const cv::Mat& left, const cv::Mat& right, cv::Mat& disparity,
                        const Request& request = {}) {
  Estimate estimate = matcher(image_of(left), image_of(right), request);
  require(estimate.range.min > -2048 && estimate.range.max <= 2048,
          "CV_16S holds no disparity beyond 2048; match into a CV_32FC1 with map_of");
  disparity.create(left.size(), CV_16SC1);
  disparity.forEach<std::int16_t>([&](std::int16_t& sixteenths, const int* at) {
    const float found = estimate.disparity(at[0], at[1]);
    sixteenths = cv::saturate_cast<std::int16_t>(16 * (is_finite(found) ? found : float(estimate.range.min - 1)));
  });
  return estimate;
}

}  // namespace agd::stereo
