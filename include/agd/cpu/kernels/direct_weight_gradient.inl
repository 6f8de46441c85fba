// The weight gradient of any convolution as dyᵀ · patches. Each thread sums its own share of the pixels, and the
// shares are added in order.

/// A matrix with one row for each pixel, made ready to be either side of a product along the pixels.
struct PixelRows {
  const float* words;
  Index step, columns;

  template <class T>
  PixelRows(const T* from, Index rows, Index row_step, Index count, float* spare)
      : words(spare), step(round_up(count, lanes)), columns(count) {
    if constexpr (per_word<Operand<T>> == 2) {
      pack_pairs(from, rows, row_step, count, spare, step);
    } else if (std::is_same_v<T, float> && count == step) {
      words = reinterpret_cast<const float*>(from);
      step = row_step;
    } else {
      pack(from, rows, row_step, count, 1, spare, step);
    }
  }
};

/// Adds up the threads' shares, which are the first axis. Tasks split the other axes, so that all threads take part.
inline void add_shares(const Tensor<float>& shares, float* total) {
  const Index size = shares.count() / shares.size(0), piece = 1024;
  parallel_for(divide_up(size, piece), [&](Index task) {
    const Index first = task * piece, count = std::min(piece, size - first);
    copy_elements(shares.data() + first, count, total + first);
    for (Index i = 1; i < shares.size(0); ++i) add_elements(shares.data() + i * size + first, count, total + first);
  });
}

/// `dw` may have any strides.
template <class T>
void direct_weight_gradient(const View<const T>& x, const View<const T>& dy, const ConvAxes& axes,
                            const View<float>& dw) {
  using A = Operand<T>;
  const Index outputs = dw.shape[0], columns = dw.shape.axes(1, 5).count();
  // The side that fills its vectors better goes along them.
  const bool by_output = round_up(outputs, panel) * columns < round_up(columns, panel) * outputs;
  const Index rows = by_output ? columns : outputs, pitch = odd_pitch(by_output ? outputs : columns);
  const Index pixels = dy.shape.axes(0, 4).count(), block = 64 * per_word<A>;
  const Index shares = std::min<Index>(threads(), divide_up(pixels, block));
  const auto sums = Tensor<float>::zeros({shares, rows, pitch});
  parallel_for(shares, [&](Index share) {
    const Patches<T, T> patches(x, dw.shape, axes, block, 1);
    const Scratch spare_x(block * round_up(columns, lanes)), spare_dy(block * round_up(outputs, lanes));
    for_each_run(dy.shape, pixels * share / shares, pixels * (share + 1) / shares, block, [&](const Run& run) {
      const auto inputs = patches.whole(run);
      const T* const gradients = dy.data + run.offset(dy.strides);
      PixelRows a(gradients, run.count, outputs, outputs, spare_dy),
          b(inputs.data, run.count, inputs.step, columns, spare_x);
      if (by_output) std::swap(a, b);
      const Upcoming upcoming{inputs.ahead(block, run.count), {gradients, block * outputs, run.count * outputs}};
      multiply_and_fetch<A>(upcoming, {.rows = a.columns,
                                       .columns = b.columns,
                                       .depth = divide_up(run.count, per_word<A>),
                                       .a = reinterpret_cast<const A*>(a.words),
                                       .a_row_step = per_word<A>,
                                       .a_depth_step = a.step * per_word<A>,
                                       .b = b.words,
                                       .b_depth_step = b.step,
                                       .c = &sums(share),
                                       .c_row_step = pitch,
                                       .accumulate = true});
    });
  });
  const auto total = Tensor<float>::empty({rows, pitch});
  add_shares(sums, total.data());
  View<const float> result{total.data(), dw.shape};
  if (by_output)
    result.strides = {1, result.strides[1] * pitch, result.strides[2] * pitch, result.strides[3] * pitch, pitch};
  if (!by_output) result.strides[0] = pitch;
  for_each(Cpu{}, Assign{}, dw, result);
}
