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
  const auto numbers = Tensor<int, Device>::arange(*std::max_element(shape.begin(), shape.end()));
  const auto along = [&](int axis) { return View<int>{numbers.data(), shape, Shape{0, 0, 0}.with(axis, 1)}; };
  const auto hits = Tensor<Hit, Device>::empty(shape);
  const auto exposed = Tensor<Vec3, Device>::empty(shape);
  const auto disparities = Tensor<float, Device>::empty(shape);
  const auto pictures = Tensor<float, Device>::empty({2 * count, height, width, 3});
  for_each(device, FindSurface{world}, hits.view(), disparities.view(), along(0), along(1), along(2));
  for_each(device, Expose{world, hits.data()}, exposed.view(), along(0), along(1), along(2));
  for_each(device, Develop{world, exposed.data()}, View<Vec3>{reinterpret_cast<Vec3*>(pictures.data()), shape},
           along(0), along(1), along(2));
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
