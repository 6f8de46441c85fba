#pragma once

#include <iomanip>
#include <iostream>
#include <string>

#include "program.hpp"

namespace app {

/// A bar on standard error with the rate and the time left. It erases itself.
class Progress {
 public:
  Progress(bool shown, Index done, Index total) : shown_(shown), first_(done), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) std::cerr << "\r\033[K";
  }

  void update(Index done, const std::string& note = "") const {
    if (!shown_) return;
    constexpr Index width = 16;
    const double each = seconds_since(start_) / static_cast<double>(done - first_);
    const auto left = static_cast<Index>(each * static_cast<double>(total_ - done));
    const Index filled = width * done / total_;
    std::cerr << agd::join("\r\033[K[", std::string(filled, '#'), std::string(width - filled, ' '), "] ", done, '/',
                           total_, "  ", fixed(each, 2), " s each  ", left / 60, ':', std::setfill('0'), std::setw(2),
                           left % 60, " left  ", note);
  }

 private:
  bool shown_;
  Index first_, total_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace app
