#pragma once

// `map` and `reduce` for the case that fills a training step: images of one shape, and values for each of their
// channels. Each device has a kernel that runs them at the full width of its vectors.

#include <array>
#include <tuple>

#include "agd/core/map.hpp"
#include "agd/cpu/dispatch.hpp"

namespace agd {

/// The caller keeps the tensors, which are dense, alive.
template <class T, class Device, std::size_t N, std::size_t M>
ChannelOperands<T, N, M> channel_operands(const std::array<Tensor<T, Device>, N>& images,
                                          const std::array<Tensor<Wide<T>, Device>, M>& per_channel) {
  const Index channels = images[0].rank() > 0 ? images[0].size(-1) : 1;
  ChannelOperands<T, N, M> operands{images[0].count() / std::max<Index>(channels, 1), channels, {}, {}};
  const auto data_of = [](const auto& tensor) { return tensor.data(); };
  std::transform(images.begin(), images.end(), operands.images.begin(), data_of);
  std::transform(per_channel.begin(), per_channel.end(), operands.per_channel.begin(), data_of);
  return operands;
}

/// Calls `kernel(tag, operands)` and returns true, unless the CPU's tuned loops cannot take these tensors.
template <class T, class Device, std::size_t N, std::size_t M, class Kernel>
bool run_on_channels(std::array<Tensor<T, Device>, N> images, std::array<Tensor<Wide<T>, Device>, M> per_channel,
                     const Kernel& kernel) {
  const Tensor<T, Device>& x = images[0];
  if (x.on_cpu && (x.rank() < 2 || x.count() == 0 || x.size(-1) % 16 != 0)) return false;
  for (auto& image : images) image = image.dense();
  for (auto& values : per_channel) values = values.dense();
  const auto operands = channel_operands(images, per_channel);
  if constexpr (std::is_same_v<Device, Cpu>) {
    return cpu::run_tuned<T>([&](auto isa) { kernel(isa, operands); });
  } else {
    kernel(Device{}, operands);
    return true;
  }
}

/// `map(f, images..., per_channel...)`. If `reuse`, the result may overwrite the first image.
template <class F, class T, class Device, std::size_t N, std::size_t M = 0>
Tensor<T, Device> map_channels(F f, const std::array<Tensor<T, Device>, N>& images,
                               const std::array<Tensor<Wide<T>, Device>, M>& per_channel = {}, bool reuse = false) {
  Tensor<T, Device> result;
  [[maybe_unused]] const bool done = run_on_channels(images, per_channel, [&](auto tag, const auto& operands) {
    result = reuse && images[0].view().is_dense() ? images[0].detached() : result.empty(images[0].shape());
    map_channels_kernel(tag, f, operands, result.data());
  });
  if constexpr (std::is_same_v<Device, Cpu>) {
    if (!done)
      return std::apply([&](const auto&... all) { return map(f, all...); }, std::tuple_cat(images, per_channel));
  }
  return result;
}

/// For each channel, the sums of `f(images..., per_channel...)` and of `g(…)` over all pixels.
template <class F, class G, class T, class Device, std::size_t N, std::size_t M>
std::array<Tensor<Wide<T>, Device>, 2> sum_channels(F f, G g, const std::array<Tensor<T, Device>, N>& images,
                                                    const std::array<Tensor<Wide<T>, Device>, M>& per_channel) {
  const Index channels = images[0].size(-1);
  Tensor<Wide<T>, Device> both;
  [[maybe_unused]] const bool done = run_on_channels(images, per_channel, [&](auto tag, const auto& operands) {
    both = reduce(Add{}, {2, channels}, Identity{}, sum_channels_kernel(tag, f, g, operands));
  });
  if constexpr (std::is_same_v<Device, Cpu>) {
    const auto plain = [&](const auto&... all) {
      return std::array{reduce(Add{}, {channels}, f, all...), reduce(Add{}, {channels}, g, all...)};
    };
    if (!done) return std::apply(plain, std::tuple_cat(images, per_channel));
  }
  return {both.viewed_at(0), both.viewed_at(1)};
}

}  // namespace agd
