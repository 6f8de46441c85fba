// The weight gradient by the same tiles: transform x and dy, sum their products point by point over all tiles, and
// run the filter transform backwards once at the end.

/// Turns the gradient of the transformed filter, [weight, out, in] with `pitch` between weights, into the filter's.
inline void untransform_filter(float* sums, Index pitch, const Tiling& tiling, const View<float>& dw) {
  const Index inputs = dw.shape[4], in_width = round_up(inputs, lanes);
  const Box box = tiling.box(&AxisScheme::filter_transposed, pitch, in_width);
  for (Index output = 0; output < dw.shape[0]; ++output, sums += in_width) {
    box.transform_depth(sums);
    for (Index z = 0; z < box.depth.outputs; ++z) {
      box.transform_plane(sums, z);
      for (Index i = 0; i < 9; ++i)
        copy_elements(sums + box.offset(z, i / 3, i % 3), inputs, &dw(output, z, i / 3, i % 3));
    }
  }
}

/// What the tiles from `begin` to `end` contribute: for each point, [out × tiles] · [tiles × in].
template <class T>
void weight_gradient_of_tiles(const View<const T>& x, const View<const T>& dy, const Tiling& tiling, Index begin,
                              Index end, const View<float>& dw) {
  const Index inputs = dw.shape[4], outputs = dw.shape[0], points = tiling.points();
  const Index in_width = round_up(inputs, lanes), out_width = round_up(outputs, lanes);
  const Box in_box = tiling.box(&AxisScheme::image, in_width, in_width);
  const Box out_box = tiling.box(&AxisScheme::result_transposed, out_width, out_width);
  const std::vector<Index> weight_of = tiling.weight_of_each_point();
  // Each block passes through all the sums, so where those outgrow the cache, blocks are long.
  const Index most = tiling.weights() * inputs * outputs > Index{1} << 20 ? 128 : 32;
  const Index block = divide_up(end - begin, divide_up(end - begin, most));
  const Index out_start = points * in_width, tile_pitch = odd_pitch(out_start + points * out_width);
  const Index sum_pitch = odd_pitch(outputs * in_width);
  const Scratch tiles(block * tile_pitch), sums(tiling.weights() * sum_pitch), steps(out_width + in_width);
  const bool paired = std::is_same_v<T, bf16> && has_bf16;
  Prefetcher prefetcher;
  std::vector<bool> started(tiling.weights());
  for (Index first = begin; first < end; first += block) {
    const Index count = std::min(block, end - first);
    for (Index i = 0; i < count; ++i) {
      load_tile(x, tiling, tiling.input_corner(first + i), in_box, tiles + i * tile_pitch);
      load_tile(dy, tiling, tiling.output_corner(first + i), out_box, tiles + i * tile_pitch + out_start);
    }
    prefetch_tiles(x, tiling, true, first + count, std::min(end, first + 2 * block), prefetcher);
    prefetch_tiles(dy, tiling, false, first + count, std::min(end, first + 2 * block), prefetcher);
    for (Index point = 0; point < points; ++point) {
      prefetcher.fetch_share(points - point);
      float *const a = tiles + out_start + point * out_width, *const b = tiles + point * in_width;
      const auto multiply_as = [&]<class A>(A) {
        multiply<A>({.rows = outputs,
                     .columns = inputs,
                     .depth = divide_up(count, per_word<A>),
                     .a = reinterpret_cast<const A*>(a),
                     .a_row_step = per_word<A>,
                     .a_depth_step = tile_pitch * per_word<A>,
                     .b = b,
                     .b_depth_step = tile_pitch,
                     .c = sums + weight_of[point] * sum_pitch,
                     .c_row_step = in_width,
                     .accumulate = started[weight_of[point]],
                     .b_ahead = panel,
                     .a_units = steps,
                     .b_units = steps + out_width});
      };
      if constexpr (std::is_same_v<T, bf16>) {
        if (paired) {
          quantize_columns(a, count, tile_pitch, out_width, a, steps);
          quantize_columns(b, count, tile_pitch, in_width, b, steps + out_width);
          multiply_as(std::int16_t{});
        }
      }
      if (!paired) multiply_as(float{});
      started[weight_of[point]] = true;
    }
  }
  untransform_filter(sums, sum_pitch, tiling, dw);
}

/// No transformed data passes between threads, which costs dearly when cores share no cache. Each takes a share of the
/// tiles or, where those are too few to pay for a copy of the sums, of the out channels.
template <class T>
void winograd_weight_gradient(const View<const T>& x, const View<const T>& dy, const Tiling& tiling,
                              const View<float>& dw) {
  const Index tiles = tiling.counts.count(), outputs = dw.shape[0], size = dw.shape.count();
  const Index shares = tiling.is_outweighed_by(dw.shape) ? 1 : std::clamp<Index>(tiles / 32, 1, threads());
  const Index channels = round_up(divide_up(outputs, threads() / shares), panel), slices = divide_up(outputs, channels);
  const auto parts = shares > 1 ? Tensor<float>::empty({shares, size}) : Tensor<float>::borrow({dw.data, {1, size}});
  parallel_for(shares * slices, [&](Index task) {
    const Index share = task / slices, first = task % slices * channels, last = std::min(outputs, first + channels);
    weight_gradient_of_tiles(x, dy.slice(4, first, last), tiling, tiles * share / shares, tiles * (share + 1) / shares,
                             View<float>{&parts(share), dw.shape}.slice(0, first, last));
  });
  if (shares > 1) add_shares(parts, dw.data);
}
