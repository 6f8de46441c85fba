#pragma once

// The calibration files of KITTI, Middlebury and ETH3D, and those that OpenCV's FileStorage writes.

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <string_view>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/io/file.hpp"
#include "agd/io/table.hpp"

namespace agd::stereo {

/// Of a rectified pair. The baseline gives depth its unit, and all else is in pixels.
struct Calibration {
  double focal_x, focal_y, centre_x, centre_y, baseline;
  double offset = 0;             ///< Middlebury's `doffs`: the right view's `centre_x` minus the left's.
  double width = 0, height = 0;  ///< The size that it is for, or 0 if the file does not say.

  void check() const {
    require(focal_x > 0 && focal_y > 0 && baseline > 0 &&
                is_finite(focal_x + focal_y + centre_x + centre_y + baseline + offset),
            "the focal length and the baseline must be positive, not ", focal_x, " and ", baseline);
  }

  /// A principal point far from the centre gives away images that were resized after their calibration.
  bool suits(Index rows, Index columns) const {
    return std::abs(centre_x / double(columns) - 0.5) < 0.2 || std::abs(centre_y / double(rows) - 0.5) < 0.2;
  }

  /// For the same views at another size.
  Calibration resized(Index rows, Index columns) const {
    if (width <= 0 || height <= 0) return *this;
    const double x = static_cast<double>(columns) / width, y = static_cast<double>(rows) / height;
    require(std::abs(x / y - 1) < 0.01, "the calibration is for images of ", width, "x", height, ", not ", columns, "x",
            rows);
    return {focal_x * x, focal_y * y, centre_x * x, centre_y * y, baseline, offset * x};
  }
};

/// The numbers after a key, as in `key: 1 2`, `key=[1; 2]` or an OpenCV matrix. There are `count`, or none without the
/// key.
inline std::vector<double> numbers_of(std::string_view text, std::string_view key, std::size_t count) {
  const auto is_word = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  const auto is_key = [&](std::size_t at) {
    if (is_word(at - 1) || is_word(at + key.size())) return false;
    const std::size_t before = at == 0 ? text.npos : text.find_last_not_of(" \t\"", at - 1);
    return before == text.npos || std::string_view("\r\n<{,").find(text[before]) != text.npos;
  };
  const auto find_key = [&](std::size_t at) {
    while ((at = text.find(key, at)) != text.npos && !is_key(at)) ++at;
    return at;
  };
  std::size_t at = find_key(0);
  if (at == text.npos) return {};
  at += key.size();
  require(find_key(at) == text.npos, key, " is there twice");
  const std::string_view opening = text.substr(at, 48);
  const bool nested =
      opening.find('{') < opening.find_first_of("0123456789") || opening.find("opencv-matrix") != text.npos;
  if (nested) at = std::min(text.find("data", at), text.size() - 4) + 4;
  std::vector<double> numbers;
  for (double value = 0;
       numbers.size() <= count && (at = text.find_first_not_of(" \t\r\n:=[,;\">+", at)) != text.npos;) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), value);
    if (error != std::errc{}) break;
    numbers.push_back(value);
    at = end - text.data();
  }
  require(numbers.size() == count, key, " must have ", counted(Index(count), "number"), ", with decimal points");
  return numbers;
}

/// Middlebury's millimetres become metres. `grey` prefers KITTI's grey cameras to its colour ones.
inline Calibration parse_calibration(std::string_view text, bool grey = false) {
  text = io::utf8_text(text);
  const auto number = [&](const char* key, bool needed) {
    const std::vector<double> found = numbers_of(text, key, 1);
    require(!found.empty() || !needed, key, " is missing");
    return found.empty() ? 0 : found[0];
  };
  if (const auto k = numbers_of(text, "cam0", 9); !k.empty()) {
    return {k[0],
            k[4],
            k[2],
            k[5],
            number("baseline", true) / 1000,
            number("doffs", true),
            number("width", false),
            number("height", false)};
  }
  std::vector<std::pair<const char*, const char*>> keys{
      {"P_rect_02", "P_rect_03"}, {"P2", "P3"}, {"P_rect_00", "P_rect_01"}, {"P0", "P1"}};
  if (grey) std::ranges::reverse(keys);
  if (text.find("opencv-matrix") != text.npos) keys = {{"P1", "P2"}};
  for (const auto& [left, right] : keys) {
    const std::vector<double> l = numbers_of(text, left, 12), r = numbers_of(text, right, 12);
    if (l.empty() || r.empty()) continue;
    std::vector<double> size = numbers_of(text, join('S', left + 1), 2);  // P_rect_02 has S_rect_02.
    size.resize(2);
    return {l[0], l[5], l[2], l[6], (l[3] - r[3]) / l[0], r[2] - l[2], size[0], size[1]};
  }
  const std::vector<double> q = numbers_of(text, "Q", 16);
  require(
      !q.empty(),
      "it has neither Middlebury's cam0, nor KITTI's projections, nor the P1 and P2 or Q of OpenCV's stereoRectify");
  return {q[11], q[11], -q[3], -q[7], 1 / q[14], q[15] / q[14]};
}

inline Calibration read_calibration(const io::Path& path, bool grey = false) {
  return io::decode_file(path, [grey](std::string_view text) {
    const Calibration calibration = parse_calibration(text, grey);
    calibration.check();
    return calibration;
  });
}

}  // namespace agd::stereo
