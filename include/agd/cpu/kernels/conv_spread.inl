// A transposed convolution into very few channels, which would leave most lanes idle. The vectors span all the taps
// instead: one product gives what each input pixel adds through each tap, and that is then spread over the output.

inline bool spreading_pays(const Shape& filter) {
  const Index taps = filter.axes(1, 4).count();
  return taps > 1 && filter[0] <= 3 && filter[4] >= 16;
}

/// The inputs that reach the outputs from `first` to `last` along one axis.
inline std::array<Index, 2> reaching(const ConvAxis& axis, Index taps, Index first, Index last, Index inputs) {
  const Index lowest = first - axis.source(0, taps - 1), highest = last - 1 + axis.padding;
  return {divide_up(std::max<Index>(lowest, 0), axis.stride),
          highest < 0 ? 0 : std::min(inputs, highest / axis.stride + 1)};
}

/// Adds one row of taps' shares, `pitch` apart from pixel to pixel, to one row of the output's sums.
inline void spread_row(const float* shares, Index pitch, const Run& in, const ConvAxis& axis, const Shape& filter,
                       float* sums, Index width) {
  const Index channels = filter[0], step = axis.stride * channels;
  for (Index tap = 0; tap < filter[3]; ++tap) {
    const Index start = axis.source(in.x, tap);
    const auto [first, last] = Run{0, 0, 0, start, axis.stride, in.count}.inside(1, 1, width);
    for (Index c = 0; c < channels; ++c) {
      const float* from = shares + tap * channels + c;
#pragma GCC unroll 4
      for (Index i = first; i < last; ++i) sums[start * channels + c + i * step] += from[i * pitch];
    }
  }
}

template <class T>
void spread_backward(const Convolution<T>& conv) {
  using A = Operand<T>;
  const Shape &filter = conv.filter.shape, &out = conv.out.shape;
  const Index channels = filter[0], columns = filter.axes(0, 4).count(), pitch = round_up(columns, lanes), block = 48;
  const auto by_tap = Tensor<float>::empty({filter[1], filter[2], filter[3], channels, filter[4]});
  for_each(Cpu{}, Assign{}, by_tap.view(), conv.filter.permute({1, 2, 3, 0, 4}));
  const Filter pointwise{by_tap.data(), {columns, 1, 1, 1, filter[4]}};
  const Tensor<float> packed = pack_filter<A>(pointwise);

  // A task owns a slab of the output. Its neighbours repeat the products along its edges.
  Index side = 24;
  while (side > 6 && out[0] * divide_up(out[1], side) * divide_up(out[2], side) < 2 * Index{threads()}) side /= 2;
  const Index deep = divide_up(out[1], side), high = divide_up(out[2], side), row_size = out[3] * channels;
  parallel_for(out[0] * deep * high, [&](Index task) {
    const Index n = task / (deep * high), z0 = task / high % deep * side, y0 = task % high * side;
    const Index z1 = std::min(out[1], z0 + side), y1 = std::min(out[2], y0 + side);
    const Patches<T, A> patches(conv.in, pointwise.shape, {}, block, per_word<A>);
    const Scratch shares(block * pitch), sums((z1 - z0) * side * row_size);
    clear(sums.data(), (z1 - z0) * side * row_size);
    const auto sums_at = [&](Index z, Index y) { return sums + ((z - z0) * side + y - y0) * row_size; };
    const auto spread_run = [&](const Run& run) {
      const auto rows = patches.whole(run);
      const Upcoming upcoming{rows.ahead(block, run.count), {shares.data(), 0, 0}};
      multiply_and_fetch<A>(upcoming, {.rows = run.count,
                                       .columns = columns,
                                       .depth = patches.piece_words(),
                                       .a = rows.data,
                                       .a_row_step = rows.step,
                                       .b = packed.data(),
                                       .b_panel_step = packed.size(1),
                                       .c = shares,
                                       .c_row_step = pitch});
      for (Index row = 0; row < filter[1] * filter[2]; ++row) {
        const Index z = conv.axes[0].source(run.z, row / filter[2]), y = conv.axes[1].source(run.y, row % filter[2]);
        if (z < z0 || z >= z1 || y < y0 || y >= y1) continue;
        spread_row(shares + row * filter[3] * channels, pitch, run, conv.axes[2], filter, sums_at(z, y), out[3]);
      }
    };
    const Shape& in = conv.in.shape;
    const auto [front, back] = reaching(conv.axes[0], filter[1], z0, z1, in[1]);
    const auto [top, bottom] = reaching(conv.axes[1], filter[2], y0, y1, in[2]);
    for (Index plane = n * in[1] + front; plane < n * in[1] + back; ++plane) {
      for_each_run(in, (plane * in[2] + top) * in[3], (plane * in[2] + bottom) * in[3], block, spread_run);
    }
    for (Index z = z0; z < z1; ++z) {
      for (Index y = y0; y < y1; ++y) scatter(sums_at(z, y), channels, {n, z, y, 0, 1, out[3]}, conv);
    }
  });
}
