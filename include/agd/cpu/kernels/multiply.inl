// The register-tiled matrix product, in which every heavy kernel spends most of its time.

/// A tile of the result is `tile_rows` by `panel` and fills three quarters of the vector registers.
inline constexpr int tile_rows = lanes == 16 ? 12 : 6;
inline constexpr Index panel = 2 * lanes;

/// How many elements of type A one multiply-add takes from each 32-bit word.
template <class A>
inline constexpr Index per_word = 4 / sizeof(A);

inline constexpr std::array<Index, 1> one_piece{};

/// c = a · b, or c += a · b. `a` has any strides. The rows of `b` and `c` are whole vectors. Where A has 16 bits, each
/// word of a and b holds two neighbours along the depth, which is counted in words.
template <class A = float, class C = float>
struct Product {
  Index rows, columns, depth;
  const A* a;
  Index a_row_step;
  Index a_depth_step = per_word<A>;
  std::span<const Index> a_pieces = one_piece;  ///< Where in a row of a each piece of `depth` words starts.
  const float* b;
  Index b_depth_step = panel;
  Index b_panel_step = panel;  ///< `panel` if b is row-major, `depth * panel` if it is packed panel by panel.
  C* c;
  Index c_row_step;
  bool accumulate = false;
  const Epilogue<C>* finish = nullptr;
  Index b_ahead = 0;               ///< How far on the b of a later product lies, which is fetched meanwhile.
  const float* a_units = nullptr;  ///< For integers: what 1 is worth in each row of a,
  const float* b_units = nullptr;  ///< and in each column of b.
};

/// Applies the product's last steps to a tile, while it is still in registers, and stores it.
template <int Rows, int Vectors, class A, class C>
[[gnu::always_inline]] inline void store_sums(Vec (&sums)[Rows * Vectors], const Product<A, C>& p, Index row,
                                              Index column) {
  const Index step = p.c_row_step, corner = row * step + column;
  const Epilogue<C> finish = p.finish != nullptr ? *p.finish : Epilogue<C>{.add = p.accumulate ? p.c : nullptr};
  constexpr int count = Rows * Vectors;
  if (finish.scale != nullptr) {
    AGD_UNROLLED(i, count) sums[i] *= load(finish.scale + column + i % Vectors * lanes);
  }
  if (finish.bias != nullptr) {
    AGD_UNROLLED(i, count) sums[i] += load(finish.bias + column + i % Vectors * lanes);
  }
  if (finish.add != nullptr) {
    AGD_UNROLLED(i, count) sums[i] += load(finish.add + corner + i / Vectors * step + i % Vectors * lanes);
  }
  if (finish.relu) {
    AGD_UNROLLED(i, count) sums[i] = larger(Vec{}, sums[i]);
  }
  C* const c = p.c + corner;
  if constexpr (Vectors == 2) {
    AGD_UNROLLED(i, Rows) store_two(c + i * step, sums[2 * i], sums[2 * i + 1]);
  } else {
    AGD_UNROLLED(i, Rows) store(c + i * step, sums[i]);
  }
}

template <int Rows, int Vectors, class A, class C, class Next>
[[gnu::always_inline]] inline void multiply_tile(const Product<A, C>& p, Index row, Index column, const float* b,
                                                 Next& next) {
  constexpr bool trickles = std::is_same_v<Next, Trickle>;
  constexpr bool integers = std::is_integral_v<A>;
  using Factors = std::conditional_t<std::is_same_v<A, float>, Vec, WordVec>;
  const Index a_row_step = p.a_row_step;
  std::conditional_t<integers, IntVec, Vec> sums[Rows * Vectors];
  AGD_UNROLLED(i, Rows * Vectors) sums[i] = decltype(+sums[0]){};
  [[maybe_unused]] const Next before = next;
  for (const Index start : p.a_pieces) {
    const A* a = p.a + row * a_row_step + start;
    if constexpr (trickles) next.input = before.input + start * sizeof(A);
    for (Index k = p.depth; k > 0; --k, a += p.a_depth_step, b += p.b_depth_step) {
      if constexpr (trickles) next.step();
      Factors factors[Vectors];
      AGD_UNROLLED(v, Vectors) {
        factors[v] = reinterpret_cast<Factors>(load(b + v * lanes));
        if (!trickles && v * lanes % 16 == 0) __builtin_prefetch(b + v * lanes + p.b_ahead);
      }
      AGD_UNROLLED(i, Rows) {
        const Factors word = splat_word(a + i * a_row_step);
        AGD_UNROLLED(v, Vectors) sums[i * Vectors + v] = multiply_add(word, factors[v], sums[i * Vectors + v]);
      }
    }
  }
  if constexpr (trickles) next.input = before.input + p.depth * next.input_step;
  if constexpr (integers) {
    Vec values[Rows * Vectors];
    AGD_UNROLLED(i, Rows * Vectors) {
      const Vec unit = p.a_units[row + i / Vectors] * load(p.b_units + column + i % Vectors * lanes);
      values[i] = __builtin_convertvector(sums[i], Vec) * unit;
    }
    store_sums<Rows, Vectors>(values, p, row, column);
  } else {
    store_sums<Rows, Vectors>(sums, p, row, column);
  }
}

/// One panel of the result, from `row` on: tall tiles while they fit, then shorter ones. Inlined, it would
/// lose registers to its caller.
template <int Rows, int Vectors, class A, class C, class Next>
[[gnu::noinline]] Next multiply_panel(const Product<A, C>& p, Index row, Index column, const float* b,
                                      const Next& so_far) {
  Next next = so_far;
  for (; row + Rows <= p.rows; row += Rows) multiply_tile<Rows, Vectors>(p, row, column, b, next);
  if constexpr (Rows > 1) {
    if (row < p.rows)
      return multiply_panel<static_cast<int>(std::bit_floor(Rows - 1U)), Vectors>(p, row, column, b, next);
  }
  return next;
}

/// `next` is a `Trickle`, or else the product fetches a later b.
template <class A = float, class C = float, class Next = std::nullptr_t>
void multiply(const Product<A, C>& p, Next next = {}) {
  const float* b = p.b;
  for (Index column = 0; column < p.columns; column += panel, b += p.b_panel_step) {
    next = p.columns - column > lanes ? multiply_panel<tile_rows, 2>(p, 0, column, b, next)
                                      : multiply_panel<tile_rows, 1>(p, 0, column, b, next);
  }
}

/// For operands that come from memory and are used once.
template <class A = float, class C = float>
void multiply_and_fetch(const Upcoming& upcoming, const Product<A, C>& p) {
  const Index tiles = divide_up(p.rows, tile_rows) * divide_up(p.columns, panel);
  multiply(p, Trickle(upcoming, tiles * p.depth, std::ssize(p.a_pieces)));
}

/// Copies a strided matrix into rows of `width` floats, which end in zeros where it has fewer columns.
template <class T>
void pack(const T* from, Index rows, Index row_step, Index columns, Index column_step, float* to, Index width) {
  const Index turned = row_step == 1 && column_step != 1 ? columns / lanes * lanes : 0, whole = rows / lanes * lanes;
  for (Index column = 0; column < turned; column += lanes) {
    for (Index row = 0; row < whole; row += lanes) {
      Vec square[lanes];
      AGD_UNROLLED(i, int{lanes}) {
        square[i] = load(from + (column + i) * column_step + row);
        prefetch(from, (column + panel + i) * column_step + row, 1);
      }
      transpose(square, std::make_integer_sequence<int, lanes>{});
      AGD_UNROLLED(i, int{lanes}) store(to + (row + i) * width + column, square[i]);
    }
  }
  for (Index row = turned == width ? whole : 0; row < rows; ++row) {
    const T* const in = from + row * row_step;
    float* const out = to + row * width;
    if (column_step == 1) {
      copy_elements(in, columns, out);
    } else {
#pragma GCC unroll 4
      for (Index column = row < whole ? turned : 0; column < columns; ++column) out[column] = in[column * column_step];
    }
    clear(out + columns, width - columns);
  }
}

/// Two bf16 numbers in each lane. If they were loaded from T = bf16, they need no rounding.
template <class T>
Vec join_lanes(Vec low, Vec high) {
  if constexpr (std::is_same_v<T, float>)
    return reinterpret_cast<Vec>(widen(to_bf16(low)) | widen(to_bf16(high)) << 16);
  return reinterpret_cast<Vec>(reinterpret_cast<WordVec>(low) >> 16 | reinterpret_cast<WordVec>(high));
}

/// Rounds a matrix to bf16 and joins each two rows into one row of words, `width` apart.
template <class T>
void pack_pairs(const T* from, Index rows, Index row_step, Index columns, float* to, Index width) {
  for (; rows > 0; rows -= 2, from += 2 * row_step, to += width) {
    Index i = 0;
    for (; rows > 1 && i + lanes <= columns; i += lanes)
      store(to + i, join_lanes<T>(load(from + i), load(from + row_step + i)));
    for (; i < columns; i += lanes) {
      const Index count = std::min(columns - i, lanes);
      store(to + i, join_lanes<T>(load(from + i, count), rows > 1 ? load(from + row_step + i, count) : Vec{}));
    }
  }
}

/// How many rows each task takes: at most about `most`, in whole tiles, and the same number of tasks for each thread.
inline Index rows_per_task(Index rows, Index most) {
  return round_up(divide_up(rows, round_up(divide_up(rows, most), threads())), tile_rows);
}
