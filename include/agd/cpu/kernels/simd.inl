// Arithmetic on `Vec`, in the compilers' vector extensions.

inline constexpr Index lanes = sizeof(Vec) / sizeof(float);

/// Far below any score, yet finite, so that it survives -ffast-math.
inline constexpr float masked_score = -1e30F;

inline Vec load(const float* from) {
  Vec v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

inline void store(float* to, Vec v) { __builtin_memcpy(to, &v, sizeof v); }

inline Vec to_floats(HalfVec halves) { return reinterpret_cast<Vec>(widen(halves) << 16); }

/// Rounds as `bf16`'s constructor does. A set with an instruction for it has an overload.
template <class V>
HalfVec to_bf16(V v) {
  const auto bits = reinterpret_cast<WordVec>(v);
  const IntVec nan = reinterpret_cast<IntVec>(bits & 0x7fffffff) > 0x7f800000;
  return narrow((nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline Vec load(const bf16* from) {
  HalfVec halves;
  __builtin_memcpy(&halves, from, sizeof halves);
  return to_floats(halves);
}

inline void store(bf16* to, Vec v) {
  const HalfVec halves = to_bf16(v);
  __builtin_memcpy(to, &halves, sizeof halves);
}

template <class T>
void store_two(T* to, Vec first, Vec second) {
  store(to, first);
  store(to + lanes, second);
}

/// The first `count` lanes, and zeros. Nothing else is read.
template <class T>
[[gnu::always_inline]] inline Vec load(const T* from, Index count) {
  Vec v{};
  if constexpr (has_masks) {
    v = load_bytes(from, count * Index{sizeof(T)});
    HalfVec halves;
    __builtin_memcpy(&halves, &v, sizeof halves);
    return std::is_same_v<T, bf16> ? to_floats(halves) : v;
  }
  if (count == lanes) return load(from);
  for (Index i = 0; i < count; ++i) v[i] = from[i];
  return v;
}

/// Stores the first `count` lanes.
template <class T>
[[gnu::always_inline]] inline void store(T* to, Vec v, Index count) {
  if constexpr (has_masks && std::is_same_v<T, bf16>) return store_bytes(to, to_bf16(v), count * Index{sizeof(T)});
  if constexpr (has_masks && std::is_same_v<T, float>) return store_bytes(to, v, count * Index{sizeof(T)});
  if (count == lanes) return store(to, v);
  for (Index i = 0; i < count; ++i) to[i] = v[i];
}

/// Calls `visit(i, count...)` for each vector of a row. Only the last, if it is short, gets a count.
template <class Visit>
[[gnu::always_inline]] inline void for_each_vector(Index length, const Visit& visit) {
  Index i = 0;
  for (; i + lanes <= length; i += lanes) visit(i);
  if (i < length) visit(i, length - i);
}

template <class From, class To>
[[gnu::always_inline]] inline void copy_elements(const From* from, Index count, To* to) {
  constexpr bool same = std::is_same_v<From, To>;
  constexpr Index step = same ? sizeof(Vec) / sizeof(To) : lanes;
  for (; count >= step; count -= step, from += step, to += step) {
    if constexpr (same) __builtin_memcpy(to, from, sizeof(Vec));
    if constexpr (!same) store(to, load(from));
  }
  if constexpr (!has_masks) {
    for (Index i = 0; i < step - 1 && i < count; ++i) to[i] = from[i];  // With a plain bound, this would call memcpy.
  } else if (count > 0) {
    if constexpr (same) store_bytes(to, load_bytes(from, count * Index{sizeof(To)}), count * Index{sizeof(To)});
    if constexpr (!same) store(to, load(from, count), count);
  }
}

template <class T>
[[gnu::always_inline]] inline void add_elements(const T* from, Index count, float* to) {
  for (; count >= lanes; count -= lanes, from += lanes, to += lanes) store(to, load(to) + load(from));
  if constexpr (!has_masks) {
    for (Index i = 0; i < count; ++i) to[i] += from[i];
  } else if (count > 0) {
    store(to, load(to, count) + load(from, count), count);
  }
}

template <class T>
[[gnu::always_inline]] inline void clear(T* to, Index count) {
  for (; count > 0; count -= lanes, to += lanes) store(to, Vec{}, std::min(count, lanes));
}

inline Vec splat(float x) { return x - Vec{}; }
inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }

/// The 32 bits at `from` in every lane.
inline Vec splat_word(const float* from) { return splat(*from); }
inline WordVec splat_word(const void* from) {
  std::uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof word);
  return word + WordVec{};
}

/// Exchanges the lanes that are `Distance` apart.
template <int Distance, int... Lane>
Vec swap_lanes(Vec v, std::integer_sequence<int, Lane...>) {
  return __builtin_shufflevector(v, v, (Lane ^ Distance)...);
}

/// Swaps the off-diagonal blocks of side `Distance`, and then those within each block: a transposition, in all.
template <int Distance = lanes / 2, int... Lane>
[[gnu::always_inline]] inline void transpose(Vec (&rows)[lanes], std::integer_sequence<int, Lane...> all) {
  AGD_UNROLLED(i, int{lanes}) {
    if ((i & Distance) != 0) continue;
    const Vec a = rows[i], b = rows[i + Distance];
    rows[i] = __builtin_shufflevector(a, b, ((Lane & Distance) != 0 ? lanes + Lane - Distance : Lane)...);
    rows[i + Distance] = __builtin_shufflevector(a, b, ((Lane & Distance) != 0 ? lanes + Lane : Lane + Distance)...);
  }
  if constexpr (Distance > 1) transpose<Distance / 2>(rows, all);
}

/// With zeros after the first `count` lanes.
inline Vec first_lanes(Vec v, Index count = lanes) {
  for (Index i = count; i < lanes; ++i) v[i] = 0;
  return v;
}

template <int Distance = lanes / 2>
float sum_of_lanes(Vec v) {
  if constexpr (Distance == 0) {
    return v[0];
  } else {
    return sum_of_lanes<Distance / 2>(v + swap_lanes<Distance>(v, std::make_integer_sequence<int, lanes>{}));
  }
}

template <int Distance = lanes / 2>
float largest_lane(Vec v) {
  if constexpr (Distance == 0) {
    return v[0];
  } else {
    return largest_lane<Distance / 2>(larger(v, swap_lanes<Distance>(v, std::make_integer_sequence<int, lanes>{})));
  }
}

/// eˣ for the x ≤ 0 of a softmax, to 3·10⁻⁷. It is zero below e⁻⁴⁰, which keeps slow subnormals out of later sums.
inline Vec exp_of_negative(Vec x) {
  const Vec power = larger(splat(-41), x) * 1.44269504F;
  const IntVec whole = __builtin_convertvector(power - 0.5F, IntVec);  // Truncation, which here rounds to nearest.
  const Vec fraction = power - __builtin_convertvector(whole, Vec);
  Vec series = splat(1.32764717e-3F);  // A minimax polynomial for 2ᶠ on [−½, ½].
  series = multiply_add(series, fraction, splat(9.67554133e-3F));
  series = multiply_add(series, fraction, splat(5.55071327e-2F));
  series = multiply_add(series, fraction, splat(2.40221197e-1F));
  series = multiply_add(series, fraction, splat(6.93146967e-1F));
  series = multiply_add(series, fraction, splat(1.00000007F));
  const Vec scale = reinterpret_cast<Vec>((whole + 127) << 23);
  return x < -40.F ? Vec{} : series * scale;
}
