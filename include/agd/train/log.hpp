#pragma once

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/io/file.hpp"

namespace agd::train {

/// A run's figures as JSON Lines, and as curves of bounded size.
class Log {
 public:
  /// The mean of the figures that fell into one stretch of the run.
  struct Point {
    double step = 0, value = 0, count = 0;
  };
  using Curve = std::map<Index, Point>;

  /// Keeps the lines up to step `done`. Later ones were written after the checkpoint, and are about to repeat.
  Log(io::Path path, Index done, Index steps) : path_(std::move(path)), stretch_(divide_up(steps, 250)) {
    std::string kept;
    std::ifstream old(path_);
    for (std::string line; std::getline(old, line);) {
      const auto entry = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
      if (!entry.contains("step") || !entry["step"].is_number() || entry["step"] > done) break;
      plot(entry);
      kept += line + '\n';
    }
    io::write_file(path_, kept);
    file_.open(path_, std::ios::app);
  }

  /// An object with `step`. Each other number in it has a curve.
  void add(const nlohmann::json& entry) {
    if (!(file_ << entry << std::endl)) fail("cannot write ", path_.string(), ": ", std::strerror(errno));
    plot(entry);
  }

  const std::map<std::string, Curve>& curves() const { return curves_; }

 private:
  void plot(const nlohmann::json& entry) {
    const Index step = entry["step"];
    for (const auto& figure : entry.items()) {
      if (figure.key() == "step" || !figure.value().is_number() || !is_finite(figure.value().get<double>())) continue;
      Point& point = curves_[figure.key()][(step - 1) / stretch_];
      point.count += 1;
      point.step += (static_cast<double>(step) - point.step) / point.count;
      point.value += (figure.value().get<double>() - point.value) / point.count;
    }
  }

  io::Path path_;
  Index stretch_;
  std::ofstream file_;
  std::map<std::string, Curve> curves_;
};

}  // namespace agd::train
