#pragma once

// A matcher's engine for one device and one type of activations.

#include <mutex>

#include "agd/io/memory_limit.hpp"
#include "agd/stereo/engine.hpp"
#include "agd/stereo/match.hpp"
#include "agd/stereo/memory.hpp"
#include "agd/stereo/pipeline.hpp"
#include "agd/stereo/weights.hpp"

namespace agd::stereo {

template <class Stored, class Device>
class NetworkEngine final : public Engine, Passes {
  using Floats = Tensor<float, Device>;

 public:
  explicit NetworkEngine(const NetworkOn<Device>& network)
      : network_(std::make_shared<const NetworkOn<Device>>(network)) {
    for (const auto& entry : network.state()) effort_ += effort_of(entry.tensor.shape());
  }

  Estimate match(const Image& left, const Image& right, const Request& request) const override {
    return Pipeline(*this, request).run(left, right);
  }

  Index memory_needed(Index width, Index height, const Request& request) const override {
    return most_match_bytes(network_->config, sizeof(Stored), width, height, request);
  }

 private:
  /// What a kind of pass used last, which holds a graph.
  struct Kept {
    Range range;
    DeviceMatcher<Floats, Stored> matcher;
  };

  /// A filter's rough share of a pass's time. The 3D ones slide over far more places.
  static double effort_of(const Shape& filter) { return filter.rank() == 5 ? 4 : filter.rank() == 4 ? 1 : 0; }

  void require_memory(const Plan& plan) const override {
    if constexpr (Floats::on_cpu) {
      const Index needed = match_bytes(network_->config, sizeof(Stored), plan);
      require(io::may_allocate(needed), "matching ", plan.width, "x", plan.height, " pixels over ",
              plan.searched().max - plan.searched().min, " disparities needs ", needed >> 20,
              " MB of memory, more than this process may take; try a narrower range, a smaller model or bf16");
    }
  }

  Tensor<float> run(const Pass& pass, const Tensor<float>& left, const Tensor<float>& right) const override {
    const auto match = [&](DeviceMatcher<Floats, Stored>& matcher) {
      return matcher.maps(left.to(Device{}), right.to(Device{}), pass.confidence).to(Cpu{});
    };
    if constexpr (Floats::on_cpu) {
      double done = 0;
      const WatchConvolutions watch([&](const Shape& filter) {
        pass.report(done / effort_);
        done += effort_of(filter);
      });
      DeviceMatcher<Floats, Stored> own(network_, pass.range);
      return match(own);
    } else {
      const std::lock_guard turn(gpu_);  // One pass fills a GPU, and a graph has one set of buffers.
      pass.report(0);
      std::optional<Kept>& kept = pass.coarse ? coarse_ : fine_;
      if (!kept || kept->range != pass.range) kept = {pass.range, DeviceMatcher<Floats, Stored>(network_, pass.range)};
      return match(kept->matcher);
    }
  }

  std::shared_ptr<const NetworkOn<Device>> network_;
  double effort_ = 0;
  mutable std::mutex gpu_;
  mutable std::optional<Kept> coarse_, fine_;
};

template <class Stored, class Device>
std::shared_ptr<const Engine> make_engine(const agdnet::Network<Tensor<float, Device>>& network) {
  return std::make_shared<NetworkEngine<Stored, Device>>(network);
}

template <class Stored, class Device>
std::shared_ptr<const Engine> load_engine(const std::filesystem::path& weights) {
  return make_engine<Stored>(load_network(weights, Device{}));
}

}  // namespace agd::stereo
