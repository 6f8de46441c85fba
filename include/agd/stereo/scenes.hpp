#pragma once

// Generated stereo pairs with exact disparity, to train on. They are rendered on the device that will use them.

#include <tuple>
#include <vector>

#include "agd/ops/layout.hpp"
#include "agd/stereo/pair.hpp"
#include "agd/stereo/scene/render.hpp"

namespace agd::stereo {

template <class Device>
struct Scenes {
  Tensor<float, Device> left, right;  ///< RGB from 0 to 1, [N, H, W, 3].
  Tensor<float, Device> disparity;    ///< The left view's, [N, H, W]. It is positive, and may exceed the range.
};

/// One scene for each source of random numbers. It depends on nothing else, so `Random(seed, i)` gives the i-th of an
/// endless data set.
template <class Device = Cpu>
Scenes<Device> render_scenes(const std::vector<Random>& sources, Index height, Index width, Index range,
                             Device device = {}) {
  using namespace scene;
  require(!sources.empty() && std::min({height, width, range}) > 0 && std::max(height, width) <= 1 << 16,
          "render_scenes: cannot render ", sources.size(), " of ", height, "x", width, " with a range of ", range);
  Catalogue all;
  for (const Random& source : sources) all.add(Stage(source, float(height), float(width), float(range)), height, width);
  const auto upload = []<class T>(const std::vector<T>& values) {
    return Tensor<T, Device>::from({std::ssize(values)}, values);
  };
  const std::tuple arrays{upload(all.surfaces), upload(all.cameras), upload(all.candidates), upload(all.tile_starts)};
  const World world = std::apply([&](const auto&... a) { return World{a.data()..., int(height), int(width)}; }, arrays);

  const Index count = std::ssize(sources);
  const Shape shape{2 * count, height, width};
  using Floats = Tensor<float, Device>;
  const Shape colors{2 * count, 3, height, width};
  const auto disparities = Floats::empty(shape), surfaces = Floats::empty(shape);
  const auto lights = Floats::empty(colors), exposed = Floats::empty(colors);
  const auto grey = [&](const Floats& x) { return Planes<1>{x.data(), world.height, world.width}; };
  const auto rgb = [&](const Floats& x) { return Planes<3>{x.data(), world.height, world.width}; };
  for_each_pixel(device, Shade{world, grey(disparities), grey(surfaces), rgb(lights)}, shape);
  for_each_pixel(device, Expose{world, grey(surfaces), rgb(lights), rgb(exposed)}, shape);
  // The lights are no longer needed, so the pictures take their place.
  for_each_pixel(device, Develop{world, rgb(exposed), rgb(lights)}, shape);
  const Floats pictures = permute(lights, {0, 2, 3, 1}).dense();
  const auto view = [count](const auto& both, Index side) { return slice(both, 0, side, 2 * count, 2); };
  return {view(pictures, 0), view(pictures, 1), view(disparities, 0)};
}

/// One scene, in the host's memory.
template <class Device = Cpu>
Pair render_scene(const Random& source, Index height, Index width, Index range, Device device = {}) {
  const auto one = render_scenes({source}, height, width, range, device);
  const auto first = [](const auto& x) { return x.viewed_at(0).to(Cpu{}); };
  return {first(one.left), first(one.right), first(one.disparity)};
}

}  // namespace agd::stereo
