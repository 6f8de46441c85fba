// Fetching memory into the cache before it is needed. The addresses may lie outside any array, so they are integers.

[[gnu::always_inline]] inline void fetch_line(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

/// `count` elements that lie `ahead` of `from`.
struct Stretch {
  std::uintptr_t start;
  Index bytes;

  template <class T>
  Stretch(const T* from, Index ahead, Index count)
      : start(reinterpret_cast<std::uintptr_t>(from) + ahead * sizeof(T)), bytes(count * Index{sizeof(T)}) {}
};

/// Fetches the whole stretch at once.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* from, Index ahead, Index count) {
  const Stretch stretch(from, ahead, count);
  for (Index offset = 0; offset < stretch.bytes; offset += 64) fetch_line(stretch.start + offset);
}

/// What a later product will need. The input is fetched once for each piece of a row, from that piece's start.
struct Upcoming {
  Stretch input, other;
};

/// Fetches a little at each step of a product, because a burst of prefetches would stall the arithmetic.
struct Trickle {
  std::uintptr_t input, other;
  Index input_step, other_step;

  Trickle(const Upcoming& upcoming, Index steps, Index pieces)
      : input(upcoming.input.start),
        other(upcoming.other.start),
        input_step(divide_up(upcoming.input.bytes, std::max<Index>(steps, 1))),
        other_step(divide_up(upcoming.other.bytes, std::max<Index>(steps * pieces, 1))) {}

  [[gnu::always_inline]] void step() {
    fetch_line(std::exchange(input, input + input_step));
    fetch_line(std::exchange(other, other + other_step));
  }
};
