#pragma once

// A pair's truth, cut into the regions that benchmarks score.

#include <string>

#include "agd/core/indices.hpp"
#include "agd/stereo/pair_files.hpp"

namespace agd::stereo {

/// A copy of the map that is unknown wherever `keep(y, x)` is false.
template <class Keep>
Tensor<float> restricted(const Tensor<float>& map, const Keep& keep) {
  Tensor<float> part = map.clone();
  for (const auto [y, x] : indices<2>(map.shape()))
    if (!keep(y, x)) part(y, x) = unknown;
  return part;
}

struct Truth {
  Tensor<float> all;
  Tensor<float> visible;  ///< Without the pixels that the right view does not see. Undefined if the set does not say.
  Tensor<float> objects;  ///< KITTI 2015's, [H, W, 3], positive in the foreground. It may be undefined too.

  explicit Truth(const PairFiles& files) : all(read_truth(files.truth)) {
    if (!files.visible_truth.empty()) {
      visible = files.visible_truth == files.truth ? all : read_truth(files.visible_truth);
      require_same_size(all, files.truth, visible, files.visible_truth);
    }
    if (files.mask.empty()) return;
    const Tensor<float> mask = io::read_image(files.mask);
    require_same_size(all, files.truth, mask, files.mask);
    if (is_kitti(files.benchmark)) {
      objects = mask;
    } else {
      visible = restricted(all, [&](Index y, Index x) { return mask(y, x) > 0.999F; });
    }
  }
};

}  // namespace agd::stereo
