#pragma once

// At what size and over what range a pair is matched.

#include "agd/stereo/request.hpp"

namespace agd::stereo {

struct Plan {
  /// A range that the coarse pass chose may make a cost volume of this many cells, each 4×4 pixels by 4 disparities.
  static constexpr Index most_cells = 10'000'000;

  Index width, height;
  Range range;
  Index reduction = 1;  ///< How many times the views are shrunk.

  /// A range that the caller set is matched at full size.
  static Plan of(Index width, Index height, const Range& range, const Request& request) {
    require(width > 0 && height > 0 && width <= (Index{1} << 40) / height, "cannot match ", width, "x", height,
            " pixels");
    range.check();
    const Index cells = width * height * (range.max - range.min) / 64;
    Index reduction = 1;
    while (!request.max && cells > most_cells * reduction * reduction * reduction) ++reduction;
    return {width, height, range, reduction};
  }

  /// What the network makes of the range, in the views' own pixels.
  Range searched() const {
    const Range reduced = reduced_range();
    return {reduced.min * reduction, (reduced.min + round_up(reduced.max - reduced.min, Range::multiple)) * reduction};
  }

  Range reduced_range() const {
    return {range.min / reduction, reduction > 1 ? divide_up(range.max, reduction) : range.max};
  }
};

}  // namespace agd::stereo
