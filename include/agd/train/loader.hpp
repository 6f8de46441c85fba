#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "agd/core/random.hpp"

namespace agd::train {

/// Makes samples on threads of its own, and hands them over in the order in which they were asked for.
template <class Sample>
class Loader {
 public:
  /// With no workers, a sample is made when it is taken.
  explicit Loader(int workers) {
    for (int i = 0; i < workers; ++i) workers_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }

  void request(std::function<Sample()> make) {
    if (workers_.empty()) return results_.push_back(std::async(std::launch::deferred, std::move(make)));
    const std::lock_guard lock(mutex_);
    results_.push_back(jobs_.emplace_back(std::move(make)).get_future());
    wake_.notify_one();
  }

  /// The oldest sample, or the exception that making it threw.
  Sample take() {
    require(!results_.empty(), "Loader: no sample was asked for");
    std::future<Sample> oldest = std::move(results_.front());
    results_.pop_front();
    return oldest.get();
  }

  /// Forgets what was asked for.
  void clear() {
    const std::lock_guard lock(mutex_);
    jobs_.clear();
    results_.clear();
  }

 private:
  void serve(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_);
         wake_.wait(lock, stop, [&] { return !jobs_.empty(); }) && !stop.stop_requested(); lock.lock()) {
      std::packaged_task<Sample()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::packaged_task<Sample()>> jobs_;
  std::deque<std::future<Sample>> results_;
  std::vector<std::jthread> workers_;  ///< Last, so that they stop before the rest goes.
};

}  // namespace agd::train
