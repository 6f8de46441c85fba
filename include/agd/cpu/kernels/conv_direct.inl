// Any convolution as one matrix product for each dozen pixels: their patches times the filter.

/// The filter as the b of a product with patches of A: [panel, word, out channel].
template <class A>
Tensor<float> pack_filter(const Filter& filter) {
  const Index across = filter.shape[3], inputs = filter.shape[4], pieces = filter.shape[1] * filter.shape[2];
  const Index words = divide_up(across * inputs, per_word<A>);
  auto packed = Tensor<float>::empty({divide_up(filter.shape[0], panel), pieces * words * panel});
  parallel_for(packed.size(0) * pieces, [&](Index task) {
    const Index i = task / pieces, piece = task % pieces;
    const Scratch unpaired(across * inputs * panel);
    float *const to = &packed(i, piece * words * panel), *const floats = per_word<A> == 2 ? unpaired : to;
    for (Index x = 0; x < across; ++x)
      pack_tap(filter, piece * across + x, i * panel, 0, inputs, floats + x * inputs * panel);
    if constexpr (per_word<A> == 2) pack_pairs(floats, across * inputs, panel, panel, to, panel);
  });
  return packed;
}

/// Computes the output's pixels from `first` to `last`.
template <class T>
void convolve_pixels(const Convolution<T>& conv, const Tensor<float>& packed, Index first, Index last) {
  using A = Operand<T>;
  const Index outputs = conv.filter.shape[0], width = round_up(outputs, lanes), step = conv.out.strides[3];
  // Longer runs share the cost of starting one. But one that touches a border is copied whole.
  const Index patch_bytes = conv.filter.shape.axes(1, 5).count() * Index{sizeof(T)};
  const Index most = tile_rows * std::clamp<Index>(2048 / std::max<Index>(patch_bytes, 1), 1, 8);
  const Patches<T, A> patches(conv.in, conv.filter.shape, conv.axes, most, per_word<A>);
  const Scratch sums(most * width);
  for_each_run(conv.out.shape, first, last, most, [&](const Run& run) {
    const auto rows = patches.in_pieces(run);
    const Index offset = run.offset(conv.out.strides);
    const Upcoming upcoming{rows.ahead(fetch_distance, run.count),
                            {conv.out.data + offset, fetch_distance * step, run.count * step}};
    const auto multiply_into = [&]<class C>(C* c, Index row_step, const Epilogue<C>* finish) {
      multiply_and_fetch<A, C>(upcoming, {.rows = run.count,
                                          .columns = outputs,
                                          .depth = patches.piece_words(),
                                          .a = rows.data,
                                          .a_row_step = rows.step,
                                          .a_pieces = rows.pieces,
                                          .b = packed.data(),
                                          .b_panel_step = packed.size(1),
                                          .c = c,
                                          .c_row_step = row_step,
                                          .finish = finish});
    };
    Epilogue<T> finish = conv.epilogue;
    if (finish.add != nullptr) {
      if (finish.add != conv.out.data) prefetch(finish.add + offset, fetch_distance * step, run.count * step);
      finish.add += offset;
    }
    // Whole vectors of channels go straight from the registers to the output.
    if (outputs == width) return multiply_into(conv.out.data + offset, step, &finish);
    multiply_into(sums.data(), width, static_cast<const Epilogue<float>*>(nullptr));
    scatter(sums, width, run, conv);
  });
}

/// Convolutions of one image. A task computes the same region of each, while that is in its cache.
template <class T>
void direct_forward(const std::vector<Convolution<T>>& convs) {
  std::vector<Tensor<float>> packed;
  Index pixels = 0;
  for (const auto& conv : convs) {
    packed.push_back(pack_filter<Operand<T>>(conv.filter));
    pixels = std::max(pixels, conv.out.shape.axes(0, 4).count());
  }
  const Index share = rows_per_task(pixels, convs.size() > 1 ? 1536 : std::max<Index>(768, pixels / (32 * threads())));
  parallel_for(divide_up(pixels, share), [&](Index task) {
    for (std::size_t i = 0; i < convs.size(); ++i) {
      convolve_pixels(convs[i], packed[i], task * share,
                      std::min(convs[i].out.shape.axes(0, 4).count(), (task + 1) * share));
    }
  });
}
