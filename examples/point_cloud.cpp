// A stereo pair to a coloured point cloud.

#include <agd/io/image.hpp>
#include <agd/stereo/geometry.hpp>
#include <agd/stereo/matcher.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  using namespace agd;
  require(argc == 6, "usage: point_cloud WEIGHTS LEFT RIGHT CALIBRATION OUT.ply");
  const stereo::Matcher matcher(argv[1]);
  const Tensor<float> left = io::read_image(argv[2]), right = io::read_image(argv[3]);
  const stereo::Calibration calibration = stereo::read_calibration(argv[4]);

  // The cross check leaves out what only one camera sees, which would float in the air.
  const stereo::Estimate estimate = matcher(left, right, {.cross_check = true});
  for (const std::string& warning : estimate.warnings) std::cerr << "warning: " << warning << '\n';
  io::write_file(argv[5], stereo::encode_cloud(stereo::points_of(estimate.disparity, calibration), left));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
