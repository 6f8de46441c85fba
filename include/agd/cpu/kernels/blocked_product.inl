// The product of two large matrices: `matmul`, linear layers and wide 1×1 convolutions. A task owns one block of the
// result. It packs its columns of b once, and takes its rows of a in bands that stay in the second-level cache.

/// The rows of a, or the columns of b.
template <class T>
struct Factor {
  const T* data;
  Index line_step, depth_step;

  Factor from(Index line, Index depth) const {
    return {data + line * line_step + depth * depth_step, line_step, depth_step};
  }
};

/// Copies lines as words of A, into rows that are `pitch` apart: one row a line if `by_line`, and else one a word.
template <class A, class T>
void pack_words(const Factor<T>& f, Index lines, Index depth, bool by_line, float* to, Index pitch) {
  if constexpr (per_word<A> == 1) {
    by_line ? pack(f.data, lines, f.line_step, depth, f.depth_step, to, pitch)
            : pack(f.data, depth, f.depth_step, lines, f.line_step, to, pitch);
  } else {  // The pairs are made along whichever axis has no gaps, and then turned as if they were floats.
    const bool along_lines = f.depth_step == 1, turned = along_lines != by_line;
    const Index words = divide_up(depth, 2), step = turned ? odd_pitch(along_lines ? words : lines) : pitch;
    const Scratch spare(turned ? step * (along_lines ? lines : words) : 1);
    float* const pairs = turned ? spare : to;
    if (!along_lines) pack_pairs(f.data, depth, f.depth_step, lines, pairs, step);
    for (Index i = 0; along_lines && i < lines; ++i) {
      pairs[i * step + words - 1] = 0;
      copy_elements(f.data + i * f.line_step, depth, reinterpret_cast<A*>(pairs + i * step));
    }
    if (turned) pack(pairs, by_line ? lines : words, 1, by_line ? words : lines, step, to, pitch);
  }
}

/// c = a · b, computed in A. The rows of c are whole vectors.
template <class A, class Left, class Right, class C>
struct BlockedProduct {
  Index rows, columns, depth;
  Factor<Left> a;
  Factor<Right> b;
  C* c;
  Index c_row_step;
  Epilogue<C> finish{};

  /// Cuts the longer side of the blocks until they are small, and `copies` such products keep all threads busy.
  std::array<Index, 2> block(Index copies = 1) const {
    for (Index down = 1, across = 1;;) {
      const Index height = round_up(divide_up(rows, down), tile_rows),
                  width = round_up(divide_up(columns, across), panel);
      const Index tasks = copies * down * across;
      const bool even = tasks % threads() == 0 || tasks >= 4 * Index{threads()};
      if (std::max(height, width) <= (even ? 528 : 64)) return {height, width};
      ++(height > 2 * width || (height > 64 && width <= 128) ? down : width > 528 || height <= 528 ? across : down);
    }
  }

  void compute(Index top, Index left, Index height, Index width) const {
    // Sums can wait in c for the next piece of the depth only if c is float and nothing else happens to them.
    const bool in_pieces = std::is_same_v<C, float> && finish.is_empty();
    const Index piece = in_pieces ? round_up(divide_up(depth, divide_up(depth, 384 * per_word<A>)), 32) : depth;
    const Index pitch = odd_pitch(divide_up(piece, per_word<A>));
    const Index band = tile_rows * std::max<Index>(4, 40'000 / (tile_rows * pitch));
    const Scratch a_words(band * pitch), b_words(pitch * round_up(width, panel));
    for (Index first = 0; first < depth; first += piece) {
      const Index count = std::min(piece, depth - first), words = divide_up(count, per_word<A>);
      pack_panels(b.from(left, first), width, count, b_words);
      for (Index row = top; row < top + height; row += band) {
        const Index offset = row * c_row_step + left;
        const Epilogue<C> epilogue = finish.from(left, offset);
        Product<A, C> p{.rows = std::min(band, top + height - row),
                        .columns = width,
                        .depth = words,
                        .a = reinterpret_cast<const A*>(a_words.data()),
                        .a_row_step = pitch * per_word<A>,
                        .b = b_words,
                        .b_panel_step = words * panel,
                        .c = c + offset,
                        .c_row_step = c_row_step,
                        .accumulate = first > 0,
                        .finish = in_pieces ? nullptr : &epilogue,
                        // The first-level cache of an AVX2 core has no room for a second panel.
                        .b_ahead = lanes == 16 ? words * panel : 0};
        // Floats are read in place, unless many columns would read rows that are scattered or share a cache set.
        if constexpr (std::is_same_v<A, float> && std::is_same_v<Left, float>) {
          if (width <= 64 || (a.depth_step == 1 && (tile_rows < 8 || a.line_step % 512 != 0))) {
            std::tie(p.a, p.a_row_step, p.a_depth_step) =
                std::tuple{a.from(row, first).data, a.line_step, a.depth_step};
            multiply(p);
            continue;
          }
        }
        pack_words<A>(a.from(row, first), p.rows, count, true, a_words, pitch);
        multiply(p);
      }
    }
  }

  /// Reads b in the order in which it lies in memory.
  static void pack_panels(const Factor<Right>& from, Index width, Index count, float* to) {
    const Index words = divide_up(count, per_word<A>), stretch = from.line_step == 1 ? 16 : count;
    for (Index first = 0; first < count; first += stretch) {
      for (Index column = 0; column < width; column += panel) {
        for (Index i = 0; from.line_step == 1 && i < stretch; ++i)
          prefetch(from.data, (first + stretch + i) * from.depth_step + column, panel);
        pack_words<A>(from.from(column, first), std::min(panel, width - column), std::min(stretch, count - first),
                      false, to + column * words + first / per_word<A> * panel, panel);
      }
    }
  }
};

/// Computes `product(i)` for each i below `count`. They have one size.
template <class Make>
void multiply_blocks(Index count, const Make& product) {
  const auto first = product(0);
  const std::array size = first.block(count);
  const Index down = divide_up(first.rows, size[0]), across = divide_up(first.columns, size[1]);
  parallel_for(count * down * across, [&](Index task) {
    const Index top = task / across % down * size[0], left = task % across * size[1];
    product(task / (down * across))
        .compute(top, left, std::min(size[0], first.rows - top), std::min(size[1], first.columns - left));
  });
}

inline void matmul_kernel(Isa, const View<const float>& a, const View<const float>& b, const View<float>& c) {
  const Shape padded = c.shape.with(2, round_up(c.shape[2], lanes));
  const auto sums = padded == c.shape ? Tensor<float>::borrow(c) : Tensor<float>::empty(padded);
  multiply_blocks(c.shape[0], [&](Index n) -> BlockedProduct<float, float, float, float> {
    return {
        c.shape[1], c.shape[2], a.shape[2], {&a(n), a.strides[1], a.strides[2]}, {&b(n), b.strides[2], b.strides[1]},
        &sums(n),   padded[2]};
  });
  if (padded != c.shape) for_each(Cpu{}, Assign{}, c, sums.view().slice(2, 0, c.shape[2]));
}

/// Whether a convolution is a plain product, with too many weights to read for every few pixels.
inline bool is_wide_product(const Shape& filter, const Shape& x, const Shape& y, const ConvAxes& axes) {
  return is_pointwise(filter, x, y, axes) && filter.count() >= 128 * 128 && filter[0] % lanes == 0 &&
         filter[4] % lanes == 0;
}

template <class T>
void wide_forward(const Convolution<T>& conv) {
  const Index outputs = conv.filter.shape[0], inputs = conv.filter.shape[4];
  multiply_blocks(1, [&](Index) -> BlockedProduct<Operand<T>, T, float, T> {
    const Factor<float> weights{conv.filter.data, conv.filter.strides[0], conv.filter.strides[4]};
    return {conv.in.shape.count() / inputs,
            outputs,
            inputs,
            {conv.in.data, inputs, 1},
            weights,
            conv.out.data,
            outputs,
            conv.epilogue};
  });
}

template <class T>
void wide_weight_gradient(const View<const T>& x, const View<const T>& dy, const View<float>& dw) {
  const Index outputs = dw.shape[0], inputs = dw.shape[4];
  multiply_blocks(1, [&](Index) -> BlockedProduct<Operand<T>, T, T, float> {
    return {outputs, inputs, x.shape.count() / inputs, {dy.data, 1, outputs}, {x.data, 1, inputs}, dw.data, inputs};
  });
}
