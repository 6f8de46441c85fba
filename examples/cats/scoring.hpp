#pragma once

// Scoring one pair, for `eval` and for validation in `train`.

#include <string>
#include <vector>

#include "agd/semantic/match.hpp"
#include "agd/semantic/pck.hpp"
#include "agd/semantic/picture.hpp"
#include "html.hpp"

namespace app {

struct ScoredPair {
  agd::semantic::PairFiles files;
  agd::Tensor<float> flow;
  std::vector<double> errors;

  template <class Device>
  static ScoredPair of(const agd::semantic::PairFiles& files, agd::semantic::Matcher<Device>& matcher,
                       agd::semantic::Protocol protocol) {
    const agd::semantic::Images images = read_images(files);
    const agd::Tensor<float> flow = matcher.flow(images.source, images.target);
    return {files, flow, relative_errors(flow, files, images, protocol)};
  }

  /// Matches that are correct at alpha 0.1 are blue, and the others orange.
  std::string picture() const {
    using namespace agd::semantic;
    std::vector<Mark> marks(errors.size());
    for (std::size_t i = 0; i < marks.size(); ++i) {
      marks[i] = {files.target.points[i], errors[i] <= 0.1 ? Color{0.1F, 0.6F, 1} : Color{1, 0.45F, 0}};
    }
    return html::image(draw_matches(read_images(files), flow, marks, 200), html::Encoding::jpeg,
                       "The source, the target, and the warped source");
  }
};

}  // namespace app
