#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "agd/stereo/metrics.hpp"
#include "commands.hpp"
#include "html.hpp"
#include "pictures.hpp"

namespace app {

inline std::vector<std::string> score_headings(const std::string& first) {
  return {first, "epe", "d1", "bad1", "bad2", "bad3"};
}

inline std::vector<std::string> score_cells(const std::string& first, const agd::stereo::Scores& scores) {
  return {first,
          fixed(scores.epe, 3),
          fixed(scores.d1, 2),
          fixed(scores.bad1, 2),
          fixed(scores.bad2, 2),
          fixed(scores.bad3, 2)};
}

/// The page of `eval --report`. Only the worst pairs keep their pictures, so its size and memory are bounded.
class EvalPage {
 public:
  explicit EvalPage(Index most_pictured) : most_pictured_(most_pictured) {}

  /// `estimate` has no holes.
  void add(const agd::stereo::PairFiles& files, const agd::stereo::Truth& truth, const agd::Tensor<float>& estimate,
           const agd::stereo::Scores& scores) {
    using namespace agd;
    const Badness badness{scores.d1, scores.epe};
    rows_.emplace(badness, score_cells(files.name, scores));
    if (std::ssize(figures_) == most_pictured_) {
      if (figures_.empty() || badness <= figures_.rbegin()->first) return;
      figures_.erase(std::prev(figures_.end()));
    }
    figures_.emplace(badness,
                     join("<h3>", html::escaped(files.name), "<small>D1 ", fixed(scores.d1, 2), "%, EPE ",
                          fixed(scores.epe, 3), " px</small></h3>\n<div class=pictures>",
                          pictures(io::read_image(files.left), estimate, truth.all, truth.visible), "</div>\n"));
  }

  /// `summary` is the markup that goes first.
  std::string markup(const std::string& title, std::string summary) const {
    std::string body = std::move(summary);
    if (!figures_.empty()) {
      body += agd::join("<h2>", figures_.size(), " of ", rows_.size(), " pairs, worst first</h2>\n", key());
      for (const auto& [badness, figure] : figures_) body += figure;
    }
    Grid pairs{score_headings("pair")};
    for (const auto& [badness, row] : rows_) pairs.push_back(row);
    return html::page(title, body + "<h2>Every pair, worst first</h2>\n" + html::table(pairs));
  }

 private:
  using Badness = std::pair<double, double>;

  static std::string key() {
    std::string markup =
        "<p>The left view, the estimate, and its errors. Black has no truth, and dimmed is occluded. The key gives the "
        "error in pixels from which a colour starts; above a disparity of 60 it grows in proportion.\n<p class=key>";
    for (int bin = 0; bin < std::ssize(agd::stereo::error_colors); ++bin) {
      const auto [red, green, blue] = agd::stereo::error_colors[bin];
      markup += agd::join("<span style=\"background: rgb(", red, ' ', green, ' ', blue,
                          "); color: ", green > 130 ? "black" : "white", "\">", bin > 0 ? std::ldexp(3, bin - 5) : 0,
                          "</span>");
    }
    return markup + "</p>\n";
  }

  Index most_pictured_;
  std::multimap<Badness, std::vector<std::string>, std::greater<>> rows_;
  std::multimap<Badness, std::string, std::greater<>> figures_;
};

}  // namespace app
