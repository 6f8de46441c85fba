// Convolution by tiles, with a scheme of winograd_schemes.hpp along each axis. A task takes a few tiles all the way
// from input to output, so the transformed data never leaves the cache:
//
//   gather → image transform → one [tiles × in] · [in × out] product for each point → result transform → scatter

/// Fewer tiles at a time would wait for the weights, and more would leave the cache.
inline constexpr Index winograd_block = 12;

/// One packed [in × out] matrix for each of the tiling's weights, with its rows divided by `divisors` if given.
inline Tensor<float> transform_filter(const Filter& filter, const Tiling& tiling, const float* divisors) {
  const Index inputs = filter.shape[4], panels = divide_up(filter.shape[0], panel), piece = 16;
  const Index pieces = divide_up(inputs, piece), pitch = odd_pitch(panels * inputs * panel);
  auto weights = Tensor<float>::empty({tiling.weights(), pitch});
  parallel_for(panels * pieces, [&](Index task) {
    const Index column = task / pieces * panel, first = task % pieces * piece, last = std::min(inputs, first + piece);
    const Box box = tiling.box(&AxisScheme::filter, pitch, (last - first) * panel);
    float* const to = weights.data() + column * inputs + first * panel;
    for (Index z = 0; z < box.depth.inputs; ++z) {
      for (Index i = 0; i < 9; ++i) {
        float* const tap = to + box.offset(z, i / 3, i % 3);
        pack_tap(filter, z * 9 + i, column, first, last, tap);
        for (Index j = 0; divisors != nullptr && j < (last - first) * panel; j += lanes) {
          store(tap + j, load(tap + j) * (1 / divisors[first + j / panel]));
        }
      }
      box.transform_plane(to, z);
    }
    box.transform_depth(to);
  });
  return weights;
}

/// A transformed filter, as floats or as integer pairs.
class TransformedFilter {
 public:
  TransformedFilter(const Filter& filter, const Tiling& tiling, bool paired)
      : inputs_(filter.shape[4]),
        outputs_(filter.shape[0]),
        weight_of_(tiling.weight_of_each_point()),
        importance_(paired ? channel_importance(filter) : Tensor<float>()),
        weights_(transform_filter(filter, tiling, importance_.data())) {
    if (!paired) return;
    steps_ = Tensor<float>::empty({tiling.weights(), round_up(outputs_, panel)});
    parallel_for(tiling.weights(), [&](Index w) {
      for (Index column = 0; column < outputs_; column += panel) {
        quantize_columns(&weights_(w, column * inputs_), inputs_, panel, panel, &weights_(w, column * inputs_ / 2),
                         &steps_(w, column));
      }
    });
  }

  /// Multiplies one point of `tiles` tiles, which lie `pitch` apart. `in` may be overwritten.
  template <class T>
  void apply(Index point, float* in, float* out, Index tiles, Index pitch) const {
    if constexpr (std::is_same_v<T, bf16>) {
      if (steps_.defined()) {
        std::array<float, winograd_block> steps;
        steps.fill(quantize_rows(in, tiles, pitch, inputs_, importance_.data()));
        return multiply_as<std::int16_t>(weight_of_[point], in, steps.data(), out, tiles, pitch);
      }
    }
    multiply_as<float>(weight_of_[point], in, nullptr, out, tiles, pitch);
  }

 private:
  template <class A>
  void multiply_as(Index weight, const float* in, const float* steps, float* out, Index tiles, Index pitch) const {
    const Index depth = inputs_ / per_word<A>;
    multiply<A>({.rows = tiles,
                 .columns = outputs_,
                 .depth = depth,
                 .a = reinterpret_cast<const A*>(in),
                 .a_row_step = pitch * per_word<A>,
                 .b = &weights_(weight),
                 .b_panel_step = depth * panel,
                 .c = out,
                 .c_row_step = pitch,
                 .b_ahead = depth * panel,
                 .a_units = steps,
                 .b_units = steps != nullptr ? &steps_(weight) : nullptr});
  }

  Index inputs_, outputs_;
  std::vector<Index> weight_of_;
  Tensor<float> importance_, weights_, steps_;
};

template <class T>
void convolve_tiles(const Convolution<T>& conv, const Tiling& tiling) {
  const Index inputs = conv.filter.shape[4], outputs = conv.filter.shape[0];
  const Index in_width = round_up(inputs, lanes), out_width = round_up(outputs, lanes);
  const Box in_box = tiling.box(&AxisScheme::image, in_width, in_width);
  const Box out_box = tiling.box(&AxisScheme::result, out_width, out_width);
  const TransformedFilter filter(conv.filter, tiling, std::is_same_v<T, bf16> && pairs_pay(inputs, outputs));

  // A point's products overwrite the inputs of earlier points, which halves the memory that a tile needs.
  const Index points = tiling.points(), in_start = out_width + std::max<Index>(0, out_width - in_width) * points;
  const Index tile_pitch = odd_pitch(in_start + points * in_width);
  const Index block = winograd_block;
  const Index tiles = tiling.counts.count();
  const View<const T> added{conv.epilogue.add, conv.out.shape, conv.out.strides};
  const Index each = divide_up(tiles, threads());  // Few tiles are shared evenly, even if that leaves short blocks.
  const Index share =
      each <= 2 * block ? std::max(each, block) : rows_per_task(tiles, std::clamp<Index>(each / 8, block, 32 * block));
  parallel_for(divide_up(tiles, share), [&](Index task) {
    const Scratch scratch(block * tile_pitch);
    Prefetcher prefetcher;
    const Index end = std::min(tiles, (task + 1) * share);
    for (Index first = task * share; first < end; first += block) {
      const Index count = std::min(block, end - first);
      for (Index i = 0; i < count; ++i) {
        load_tile(conv.in, tiling, tiling.input_corner(first + i), in_box, scratch + i * tile_pitch + in_start);
      }
      prefetch_tiles(conv.in, tiling, true, first + count, std::min(end, first + 2 * block), prefetcher);
      prefetch_tiles<T>(conv.out, tiling, false, first, first + count, prefetcher);
      if (added.data != nullptr && added.data != conv.out.data)
        prefetch_tiles(added, tiling, false, first, first + count, prefetcher);
      for (Index point = 0; point < points; ++point) {
        prefetcher.fetch_share(points - point);
        filter.apply<T>(point, scratch + in_start + point * in_width, scratch + point * out_width, count, tile_pitch);
      }
      for (Index i = 0; i < count; ++i) {
        store_tile(scratch + i * tile_pitch, out_box, tiling, tiling.output_corner(first + i), conv);
      }
    }
  });
}

/// Threads share out the tiles. But a transformed filter that outweighs those should not pass between cores, so each
/// thread then takes all the tiles and some of the out channels.
template <class T>
void winograd_forward(const Convolution<T>& conv, const Tiling& tiling) {
  const Index outputs = conv.filter.shape[0], channels = round_up(divide_up(outputs, threads()), panel);
  if (!tiling.is_outweighed_by(conv.filter.shape) || channels < 64) return convolve_tiles(conv, tiling);
  parallel_for(divide_up(outputs, channels), [&](Index task) {
    const Index first = task * channels, last = std::min(outputs, first + channels);
    convolve_tiles<T>({conv.in, conv.filter.slice(0, first, last), conv.axes, conv.epilogue.from(first, first),
                       conv.out.slice(4, first, last)},
                      tiling);
  });
}
