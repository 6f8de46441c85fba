#pragma once

#include <chrono>
#include <compare>
#include <exception>
#include <map>
#include <string_view>
#include <utility>

#include "agd/core/scoped.hpp"

namespace agd {

/// A piece of work to be timed.
struct Activity {
  std::string_view kind{};
  const void* weights = nullptr;  ///< Tells one layer from another of its kind.
  bool backward = false;

  auto operator<=>(const Activity&) const = default;
};

/// While it lives, adds up the time that this thread spends in each `Timed` scope.
class Profile {
 public:
  std::map<Activity, double> seconds;
  void (*wait)() = [] {};  ///< For a GPU, its `synchronize`. Otherwise only the queueing is timed.
  Activity running;        ///< The tape notes this with each op, and so times its gradient too.

  static Profile*& current() {
    thread_local Profile* profile = nullptr;
    return profile;
  }

 private:
  Scoped<Profile*> active_{current(), this};
};

/// Charges its scope to an activity, if there is a `Profile`. An inner scope's time is taken from the outer one.
class Timed {
 public:
  explicit Timed(const Activity& activity) : profile_(activity.kind.empty() ? nullptr : Profile::current()) {
    if (profile_ == nullptr) return;
    profile_->wait();
    outer_ = std::exchange(profile_->running, activity);
    start_ = std::chrono::steady_clock::now();
  }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

  ~Timed() noexcept(false) {
    if (profile_ == nullptr) return;
    if (std::uncaught_exceptions() == 0) profile_->wait();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    profile_->seconds[std::exchange(profile_->running, outer_)] += elapsed.count();
    if (!outer_.kind.empty()) profile_->seconds[outer_] -= elapsed.count();
  }

 private:
  Profile* profile_;
  Activity outer_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace agd
