#pragma once

#include <cstdint>
#include <vector>

#include "agd/io/file.hpp"

namespace agd::io {

/// Larger images are refused before memory is taken for them.
constexpr Index max_image_side = 32768, max_image_pixels = Index{1} << 27;

inline void require_image_size(Index height, Index width) {
  require(height > 0 && width > 0, "the image has no pixels");
  require(height <= max_image_side && width <= max_image_side && height * width <= max_image_pixels, "an image of ",
          width, "x", height, " is beyond the limit of ", max_image_side, " a side and ", max_image_pixels, " pixels");
}

/// An image as files hold it: rows from the top, of grey or RGB samples from 0 to `white`.
struct Raster {
  Index height, width, channels;
  int white;
  std::vector<std::uint16_t> samples;

  Raster(Index rows, Index columns, Index samples_per_pixel, int largest_sample)
      : height(rows), width(columns), channels(samples_per_pixel), white(largest_sample) {
    require_image_size(height, width);
    samples.resize(height * width * channels);
  }
};

}  // namespace agd::io
