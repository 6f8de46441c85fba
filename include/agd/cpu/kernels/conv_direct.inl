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

inline bool is_pointwise(const Shape& filter, const Shape& x, const Shape& y, const ConvAxes& axes) {
  const auto plain = [](const ConvAxis& axis) { return axis.stride == 1 && axis.padding == 0; };
  return filter.axes(1, 4).count() == 1 && std::all_of(axes.begin(), axes.end(), plain) && x.with(4, 0) == y.with(4, 0);
}

inline bool is_dot_product(const Shape& filter, const Shape& x, const Shape& y, const ConvAxes& axes) {
  return is_pointwise(filter, x, y, axes) && filter[0] == 1 && filter[4] % lanes == 0;
}

/// A 1×1 convolution into one channel, which would leave all lanes but one idle. The vectors span the in channels.
template <class T>
void dot_forward(const Convolution<T>& conv) {
  const Index inputs = conv.filter.shape[4], pixels = conv.out.shape.count(), share = 4096;
  const Tensor<float> filter = Tensor<float>::empty(conv.filter.shape);
  for_each(Cpu{}, Assign{}, filter.view(), conv.filter);
  const Convolution<T> flat{conv.in, conv.filter, {}, conv.epilogue, {conv.out.data, {1, 1, 1, pixels, 1}}};
  parallel_for(divide_up(pixels, share), [&](Index task) {
    const Index first = task * share, count = std::min(share, pixels - first);
    const Scratch sums(share);
    const T* const in = conv.in.data + first * inputs;
    const float* const weights = filter.data();
    for (Index i = 0; i < count; i += lanes) {
      Vec partial[lanes]{};
      for (Index c = 0; c < inputs; c += lanes) {
        AGD_UNROLLED(k, int{lanes}) {
          partial[k] = multiply_add(load(in + std::min(i + k, count - 1) * inputs + c), load(weights + c), partial[k]);
        }
      }
      transpose(partial, std::make_integer_sequence<int, lanes>{});
      AGD_UNROLLED(k, int{lanes} - 1) partial[0] += partial[k + 1];
      store(sums + i, partial[0]);
    }
    scatter(sums, 1, {0, 0, 0, first, 1, count}, flat);
  });
}
