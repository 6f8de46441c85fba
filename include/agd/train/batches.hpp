#pragma once

#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "agd/ops/layout.hpp"
#include "agd/train/loader.hpp"
#include "agd/train/plan.hpp"

namespace agd::train {

/// Which of `count` items each sample of a run is. Every epoch is shuffled anew and leaves out the incomplete batch.
class Epochs {
 public:
  Epochs(Index count, Index batch, std::uint64_t seed)
      : order_(count), length_(count >= batch ? count / batch * batch : count), seed_(seed) {}

  Index item(Index sample) {
    if (std::exchange(epoch_, sample / length_) != sample / length_) {
      std::iota(order_.begin(), order_.end(), 0);
      Random(~seed_, epoch_).shuffle(order_);
    }
    return order_[sample % length_];
  }

 private:
  std::vector<Index> order_;
  Index length_, epoch_ = -1;
  std::uint64_t seed_;
};

/// A step's samples, stacked on the device. Those of the next few steps are made while this one runs. A sample depends
/// only on the seed and its number.
template <class Device>
class ShuffledBatches {
  using Floats = Tensor<float, Device>;

 public:
  using Sample = std::vector<Tensor<float>>;
  /// Reads and augments one of the items, on the calling thread alone.
  using Make = std::function<Sample(Index item, Random)>;

  ShuffledBatches(Index items, Make make, const Plan& plan, std::uint64_t seed, std::shared_ptr<Team> team)
      : make_(std::make_shared<Make>(std::move(make))),
        plan_(plan),
        seed_(seed),
        team_(std::move(team)),
        epochs_(items, plan.batch, seed) {}

  std::vector<Floats> operator()(Index step) {
    if (std::exchange(expected_, -1) != step) {
      loader_->clear();
      requested_ = step;
    }
    const Index count = std::ssize(plan_.samples(step, *team_));
    for (; requested_ < std::min(plan_.steps, step + 2 + 2 * workers_ / count); ++requested_) {
      for (const Index sample : plan_.samples(requested_, *team_)) {
        loader_->request([make = make_, item = epochs_.item(sample), random = Random(seed_, sample)] {
          return (*make)(item, random);
        });
      }
    }
    std::vector<std::vector<Floats>> parts;
    for (Index i = 0; i < count; ++i) {
      const Sample sample = loader_->take();
      parts.resize(sample.size());
      for (std::size_t k = 0; k < sample.size(); ++k) parts[k].push_back(sample[k].to(Device{}));
    }
    expected_ = step + 1;
    std::vector<Floats> batch(parts.size());
    std::ranges::transform(parts, batch.begin(), [](const auto& each) { return stack(each); });
    return batch;
  }

 private:
  std::shared_ptr<const Make> make_;
  Plan plan_;
  std::uint64_t seed_;
  std::shared_ptr<Team> team_;
  Epochs epochs_;
  Index expected_ = -1, requested_ = 0;
  /// A GPU leaves all cores free. Where one thread was asked for, no other is started.
  int workers_ = Floats::on_cpu ? threads() / 2 : threads() - 1;
  /// Shared, so that a `std::function` can hold these batches. Use only one of the copies.
  std::shared_ptr<Loader<Sample>> loader_ = std::make_shared<Loader<Sample>>(workers_);
};

}  // namespace agd::train
