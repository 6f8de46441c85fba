#pragma once

#include "agd/stereo/colorize.hpp"
#include "agd/stereo/error_map.hpp"
#include "html.hpp"

namespace app {

/// The markup of one pair's three pictures. `visible` is the truth without the occluded pixels, if a set has it.
inline std::string pictures(const agd::Tensor<float>& left, const agd::Tensor<float>& estimate,
                            const agd::Tensor<float>& truth, const agd::Tensor<float>& visible = {}) {
  using namespace agd::stereo;
  return html::image(left, html::Encoding::jpeg, "The left view") +
         html::image(colorize(estimate, fit_color_scale(truth)), html::Encoding::jpeg, "The estimated disparity") +
         html::image(error_map(estimate, truth, visible), html::Encoding::png, "Its errors");
}

}  // namespace app
