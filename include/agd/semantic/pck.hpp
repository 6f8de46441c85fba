#pragma once

// PCK, the percentage of correct keypoints. Points go from the target to the source, and are measured in the frame.

#include <array>
#include <map>
#include <string>

#include "agd/semantic/pair.hpp"

namespace agd::semantic {

/// A point is correct within alpha times a length, which each benchmark defines in its own way.
enum class Protocol {
  spair,                ///< The longer side of the source's box.
  pf_pascal,            ///< The frame's side.
  pf_willow,            ///< The longer side of the box around the source's points.
  pf_willow_published,  ///< The same with a point at (−1, −1), a fault of the code behind the published figures.
};

inline constexpr std::array protocol_names{"spair", "pf-pascal", "pf-willow", "pf-willow-published"};

inline std::string name(Protocol protocol) { return protocol_names[static_cast<int>(protocol)]; }

inline Protocol protocol_named(const std::string& text) {
  const auto found = std::ranges::find(protocol_names, text);
  require(found != protocol_names.end(), "there is no protocol called ", text);
  return static_cast<Protocol>(found - protocol_names.begin());
}

inline constexpr std::array alphas{0.05, 0.1, 0.15};
using Pck = std::array<double, alphas.size()>;

/// `scale` takes the source's pixels to the frame's.
inline double reference_length(const PairFiles& pair, Point scale, Protocol protocol) {
  if (protocol == Protocol::pf_pascal) return frame_side;
  require(protocol != Protocol::spair || pair.source.box, "the protocol spair needs a box around the object in ",
          pair.source.path);
  const Box box = protocol == Protocol::spair ? pair.source.box_or_points() : Box::around(pair.source.points);
  const Point low = protocol == Protocol::pf_willow_published ? Point{-1, -1} : box.low * scale;
  return std::max(box.high.x * scale.x - low.x, box.high.y * scale.y - low.y);
}

/// How far from its truth each point of a pair lands, as a share of the protocol's length.
inline std::vector<double> relative_errors(const Tensor<float>& flow, const PairFiles& pair, const Images& images,
                                           Protocol protocol) {
  require(!pair.is_unlabelled(), pair.name, " has no keypoints to score");
  const Point source_scale = frame_size / size_of(images.source), target_scale = frame_size / size_of(images.target);
  const double length = reference_length(pair, source_scale, protocol);
  require(length > 0, "under the protocol ", name(protocol), ", ", pair.name, " has no extent to measure by");
  std::vector<double> errors;
  for (std::size_t i = 0; i < pair.target.points.size(); ++i) {
    const Point start = (pair.target.points[i] * target_scale).pixel();
    const Point miss = start + offset_at(flow, start) - pair.source.points[i] * source_scale;
    errors.push_back(std::hypot(miss.x, miss.y) / length);
  }
  return errors;
}

/// Means over pairs, each of which counts once, however many points it has.
struct PckMean {
  Pck pck{};
  Index pairs = 0;

  void add(const std::vector<double>& errors) {
    ++pairs;
    for (std::size_t i = 0; i < alphas.size(); ++i) {
      const auto correct = std::ranges::count_if(errors, [i](double error) { return error <= alphas[i]; });
      pck[i] += (100 * double(correct) / double(errors.size()) - pck[i]) / double(pairs);
    }
  }
};

}  // namespace agd::semantic
