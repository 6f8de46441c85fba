// The loops of channel_loops.hpp. They apply an op's own scalar functor to each lane, and the compiler turns that into
// vector instructions of this set, so the arithmetic is not written again.

template <class F, std::size_t... I, std::size_t... J>
[[gnu::always_inline]] inline Vec on_lanes(const F& f, const Vec* images, const Vec* channels,
                                           std::index_sequence<I...>, std::index_sequence<J...>) {
  float in[sizeof...(I) + sizeof...(J)][lanes], out[lanes];
  (store(in[I], images[I]), ...);
  (store(in[sizeof...(I) + J], channels[J]), ...);
#pragma GCC unroll 1
  for (Index i = 0; i < lanes; ++i) out[i] = f(in[I][i]..., in[sizeof...(I) + J][i]...);
  return load(out);
}

/// One vector of channels of the operands, down a strip of pixels.
template <class T, std::size_t N, std::size_t M>
struct Column {
  std::array<const T*, N> images;
  Vec channels[M + 1];

  Column(const ChannelOperands<T, N, M>& in, Index channel) : images(in.images) {
    AGD_UNROLLED(j, int{M}) channels[j] = load(in.per_channel[j] + channel);
  }

  template <class F>
  [[gnu::always_inline]] Vec apply(const F& f, Index offset) const {
    Vec values[N];
    AGD_UNROLLED(i, int{N}) values[i] = load(images[i] + offset);
    return on_lanes(f, values, channels, std::make_index_sequence<N>{}, std::make_index_sequence<M>{});
  }
};

/// Calls `strip(task, first offset, end offset, channel)`. Strips are short, so their cache lines serve the next one.
template <class T, std::size_t N, std::size_t M, class Strip>
void for_each_strip(const ChannelOperands<T, N, M>& in, Index tasks, const Strip& strip) {
  const Index height = std::clamp<Index>(2048 / in.channels, 2, 16), size = height * in.channels;
  parallel_for(tasks, [&](Index task) {
    const Index end = in.pixels * (task + 1) / tasks * in.channels;
    for (Index start = in.pixels * task / tasks * in.channels; start < end; start += size) {
      for (const T* image : in.images) prefetch(image + start, 2 * size, size);
      for (Index c = 0; c < in.channels; c += lanes) strip(task, start + c, std::min(end, start + size), c);
    }
  });
}

/// Long tasks keep the prefetches ahead, so they shrink only to give each thread one.
inline Index strip_tasks(Index pixels, Index channels) {
  const Index count = pixels * channels;
  return std::min(pixels, std::clamp<Index>(threads(), divide_up(count, 1 << 16), divide_up(count, 1 << 13)));
}

template <class F, class T, std::size_t N, std::size_t M>
void map_channels_kernel(Isa, const F& functor, const ChannelOperands<T, N, M>& in, T* result) {
  for_each_strip(in, strip_tasks(in.pixels, in.channels), [&](Index, Index first, Index end, Index channel) {
    const Column column(in, channel);
    const F f = functor;
    T* const out = result;
    for (Index i = first, step = in.channels; i < end; i += step) store(out + i, column.apply(f, i));
  });
}

/// Returns each task's sums: [task, 2, channel].
template <class F, class G, class T, std::size_t N, std::size_t M>
Tensor<float> sum_channels_kernel(Isa, const F& f, const G& g, const ChannelOperands<T, N, M>& in) {
  auto sums = Tensor<float>::zeros({strip_tasks(in.pixels, in.channels), 2, in.channels});
  for_each_strip(in, sums.size(0), [&](Index task, Index first, Index end, Index channel) {
    const Column column(in, channel);
    Vec of_f{}, of_g{};
    for (Index i = first; i < end; i += in.channels) {
      of_f += column.apply(f, i);
      of_g += column.apply(g, i);
    }
    float* const totals = sums.data() + 2 * task * in.channels + channel;
    store(totals, load(totals) + of_f);
    store(totals + in.channels, load(totals + in.channels) + of_g);
  });
  return sums;
}
