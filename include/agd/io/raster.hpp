#pragma once

#include <cstdint>
#include <vector>

#include "agd/io/file.hpp"

namespace agd::io {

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
