// OpenCV's StereoSGBM replaced. The code before and after these two lines stays as it is:
//
//   const auto sgbm = cv::StereoSGBM::create(/*minDisparity=*/0, /*numDisparities=*/64, /*blockSize=*/5);
//   sgbm->compute(left, right, disparity);

#include <agd/stereo/opencv.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  agd::require(argc == 2, "usage: replace_sgbm WEIGHTS");
  cv::Mat wall(240, 340, CV_8UC3);
  cv::randu(wall, 0, 256);
  const cv::Mat left = wall.colRange(0, 320), right = wall.colRange(20, 340);

  cv::Mat disparity;
  const agd::stereo::Matcher matcher(argv[1]);
  agd::stereo::compute(matcher, left, right, disparity, {.min = 0, .max = 64});

  std::cout << "the wall is " << disparity.at<std::int16_t>(120, 160) / 16.0 << " px apart\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
