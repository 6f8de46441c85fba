#pragma once

// What training sees of a pair, or of an image without points. All of it runs on the calling thread.

#include <complex>
#include <vector>

#include "agd/io/resize.hpp"
#include "agd/semantic/colors.hpp"
#include "agd/semantic/pair.hpp"

namespace agd::semantic {

struct Sample {
  Tensor<float> target, source;  ///< RGB from 0 to 1, in the frame.
  Tensor<float> truth;           ///< The flow, with (0, 0) where it is unknown.
};

struct Framed {
  Tensor<float> image;
  std::vector<Point> points;
};

/// Half of the time, each edge of the crop lies anywhere between the object's box and the image's border.
inline Box random_crop(const Annotated& side, Point size, Random& random) {
  if (!random.chance(0.5)) return {{}, size};
  const Point low = side.box_or_points().low.clamped({}, size - Point{1, 1});
  const Point high = side.box_or_points().high.clamped({std::floor(low.x) + 1, std::floor(low.y) + 1}, size);
  const auto between = [&](double first, double last) { return double(random.integer(Index(first), Index(last))); };
  return {{between(0, low.x), between(0, low.y)},
          {between(std::ceil(high.x), size.x), between(std::ceil(high.y), size.y)}};
}

/// Stretches a crop to the frame, without antialiasing.
inline Framed frame(const Tensor<float>& image, const std::vector<Point>& points, const Box& crop, bool mirrored) {
  const Point scale = frame_size / (crop.high - crop.low);
  const auto part =
      image.view().slice(0, Index(crop.low.y), Index(crop.high.y)).slice(1, Index(crop.low.x), Index(crop.high.x));
  Framed framed{io::resample_image(image.viewed(part), {frame_side, scale.y, 0}, {frame_side, scale.x, 0}), {}};
  for (const Point point : points) {
    const Point p = ((point - crop.low) * scale).clamped({}, frame_size - Point{1, 1});
    framed.points.push_back({mirrored ? frame_side - p.x : p.x, p.y});
  }
  for (Index row = 0; mirrored && row < frame_side; ++row) {
    std::ranges::reverse(colors::pixels(framed.image).subspan(row * frame_side, frame_side));
  }
  return framed;
}

/// A smooth map from the frame into an image. Both run from −1 to 1.
struct Warp {
  std::complex<double> turn, shear, shift;
  std::array<std::complex<double>, 3> bend{};

  static Warp random(Random& random, bool bent) {
    const auto within = [&](double reach) {
      return std::complex{random.uniform(-reach, reach), random.uniform(-reach, reach)};
    };
    const double scale = random.uniform(0.6, 1.1), angle = random.uniform(-0.25, 0.25);
    Warp warp{std::polar(scale, angle), within(0.12 * scale), within(0.25)};
    for (auto& term : warp.bend) term = within(bent ? 0.1 : 0);
    return warp;
  }

  std::complex<double> operator()(std::complex<double> p) const {
    const double x = p.real(), y = p.imag();
    return turn * p + shear * std::conj(p) + shift + bend[0] * (x * x) + bend[1] * (x * y) + bend[2] * (y * y);
  }

  /// The inverse of a warp that is not bent.
  std::complex<double> inverse(std::complex<double> q) const {
    return (std::conj(turn) * (q - shift) - shear * std::conj(q - shift)) / (std::norm(turn) - std::norm(shear));
  }

  /// The middle of a pixel or a cell, of `count` a side.
  static std::complex<double> centre(Index row, Index column, Index count) {
    return {double(2 * column + 1) / double(count) - 1, double(2 * row + 1) / double(count) - 1};
  }

  Tensor<float> view_of(const Tensor<float>& image) const {
    return io::remap(image, frame_side, frame_side, [&](Index row, Index column) {
      const auto p = (*this)(centre(row, column, frame_side));
      return std::array{((p.real() + 1) * double(image.size(1)) - 1) / 2,
                        ((p.imag() + 1) * double(image.size(0)) - 1) / 2};
    });
  }
};

/// Two random views of one image. The truth is exact for each cell that both show.
inline Sample warped_sample(const Tensor<float>& image, Index grid, Random& random) {
  constexpr Index side = 5 * frame_side / 4;  // Near the frame's resolution, so that the views do not alias.
  const Tensor<float> reduced = io::resize_antialiased(image, side, side);
  const Warp target = Warp::random(random, /*bent=*/true), source = Warp::random(random, /*bent=*/false);
  Sample sample{target.view_of(reduced), source.view_of(reduced), Tensor<float>::empty({2, grid, grid})};
  const auto inside = [](std::complex<double> p) { return std::max(std::abs(p.real()), std::abs(p.imag())) < 1; };
  for (const auto [row, column] : indices<2>({grid, grid})) {
    const auto start = Warp::centre(row, column, grid), end = source.inverse(target(start));
    const auto offset = inside(target(start)) && inside(end) ? (end - start) * (double(grid) / 2) : 0;
    sample.truth(0, row, column) = float(offset.real());
    sample.truth(1, row, column) = float(offset.imag());
  }
  return sample;
}

/// With `augmented`, each image gets its own changes of colour and its own crop. A pair without points becomes two
/// warps of one image, and so does any other with a chance of `warp_share`.
inline Sample make_sample(const PairFiles& pair, Random random, bool augmented = true, Index grid = 16,
                          double warp_share = 0) {
  if (pair.is_unlabelled() || random.chance(warp_share)) {
    const Annotated& side = pair.is_unlabelled() || random.chance(0.5) ? pair.source : pair.target;
    Sample sample = warped_sample(io::read_image(side.path), grid, random);
    if (augmented) colors::augment(sample.target, random);
    if (augmented) colors::augment(sample.source, random);
    return sample;
  }
  const auto prepare = [&](const Tensor<float>& image, const Annotated& side) {
    if (!augmented) return frame(image, side.points, {{}, size_of(image)}, pair.mirrored);
    colors::augment(image, random);
    return frame(image, side.points, random_crop(side, size_of(image), random), pair.mirrored);
  };
  const Images images = read_images(pair);
  const Framed source = prepare(images.source, pair.source), target = prepare(images.target, pair.target);
  return {target.image, source.image, flow_from_keypoints(target.points, source.points, grid)};
}

}  // namespace agd::semantic
