#pragma once

// The page of a run: its curves, and a few predictions of its latest weights.

#include <string>

#include "agd/train/log.hpp"
#include "html.hpp"
#include "program.hpp"

namespace app {

/// A line in SVG. Its scale leaves out the first, wildest stretch.
inline std::string chart(const std::string& title, const agd::train::Log::Curve& curve, Index steps) {
  double top = 0;
  const Index skipped = std::ssize(curve) / 20;
  for (Index i = 0; const auto& entry : curve) top = i++ < skipped ? 0 : std::max(top, 1.05 * entry.second.value);
  if (top <= 0) top = 1;
  std::string points, grid;
  for (const auto& [stretch, point] : curve) {
    const double x = 60 + 330 * point.step / static_cast<double>(steps),
                 y = 190 - 160 * std::min(1.0, point.value / top);
    points += agd::join(points.empty() ? "M" : "L", fixed(x, 1), ' ', fixed(y, 1), "h0");
  }
  for (int line = 0; line <= 4; ++line) {
    grid += agd::join("<path d='M60 ", 190 - 40 * line, "H390' stroke='#8884'/><text x=54 y=", 194 - 40 * line,
                      " text-anchor=end>", std::setprecision(3), top * line / 4, "</text>");
  }
  return agd::join(
      "<svg viewBox='-10 0 410 215' font-size=12 fill=currentColor role=img><text x=60 y=16 font-weight=bold>",
      html::escaped(title), ": ", std::setprecision(4), curve.rbegin()->second.value, "</text>", grid,
      "<text x=60 y=208>0</text><text x=390 y=208 text-anchor=end>", steps, " steps</text><path d='", points,
      "' fill=none stroke=#d9531e stroke-linecap=round stroke-width=", curve.size() > 1 ? 2 : 6, " /></svg>\n");
}

class TrainPage {
 public:
  static constexpr Index most_samples = 4;

  using Titles = std::vector<std::pair<std::string, std::string>>;  ///< Of the log's figures that get a chart.

  TrainPage(Path path, std::string title, Titles charts)
      : path_(std::move(path)), title_(std::move(title)), charts_(std::move(charts)) {}

  void start_samples(const std::string& heading) { samples_ = "<h2>" + html::escaped(heading) + "</h2>\n"; }

  void add_sample(const std::string& name, const std::string& images) {
    samples_ += agd::join("<h3>", html::escaped(name), "</h3>\n<div class=pictures>", images, "</div>\n");
  }

  /// While the run goes on, a browser reloads it by itself.
  void write(const agd::train::Log& log, Index done, Index steps, bool running) {
    std::string body = agd::join(running ? "<script>setTimeout(() => location.reload(), 15000)</script>\n" : "",
                                 "<p>Step ", done, " of ", steps, ".\n<div class=pictures>");
    for (const auto& [key, title] : charts_) {
      if (log.curves().contains(key)) body += chart(title, log.curves().at(key), steps);
    }
    agd::io::write_file(path_, html::page(title_, body + "</div>\n" + samples_));
    written_at_ = Clock::now();
  }

  bool is_stale() const { return seconds_since(written_at_) > 10; }

 private:
  Path path_;
  std::string title_, samples_;
  Titles charts_;
  Clock::time_point written_at_{};
};

}  // namespace app
