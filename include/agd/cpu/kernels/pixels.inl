// Moving runs of pixels between [N, D, H, W, C] arrays and a task's scratch memory.

using Filter = View<const float>;

/// A convolution to compute. The filter is [out channels, depth, height, width, in channels], with any strides.
template <class T>
struct Convolution {
  View<const T> in;
  Filter filter;
  ConvAxes axes;
  Epilogue<T> epilogue;
  View<T> out;
};

/// `count` pixels of one image row, from `x` in steps of `step`. Any of them may lie outside the array.
struct Run {
  Index n, z, y, x, step, count;

  /// The first pixel that is inside `shape`, and the one after the last.
  std::array<Index, 2> inside(const Shape& shape) const { return inside(shape[1], shape[2], shape[3]); }
  std::array<Index, 2> inside(Index depth, Index height, Index width) const {
    if (z < 0 || z >= depth || y < 0 || y >= height) return {0, 0};
    Index first = 0, last = count;
    while (first < last && x + first * step < 0) ++first;
    while (first < last && x + (last - 1) * step >= width) --last;
    return {first, last};
  }

  Index offset(const Shape& strides) const { return n * strides[0] + z * strides[1] + y * strides[2] + x * strides[3]; }
};

/// Copies each pixel of the run to `width` elements, `pitch` apart. Spare channels and outside pixels become zeros.
template <class T, class To>
void gather(const View<const T>& image, const Run& run, To* to, Index pitch, Index width) {
  const auto [first, last] = run.inside(image.shape);
  const Index channels = image.shape[4], step = run.step * image.strides[3], start = run.offset(image.strides);
  if (last - first == run.count && step == channels && pitch == channels) {
    return copy_elements(image.data + start, run.count * channels, to);
  }
  for (Index i = 0; i < run.count; ++i, to += pitch) {
    const bool inside = i >= first && i < last;
    if (!inside || channels < width) clear(to, width);
    if (inside) copy_elements(image.data + (start + i * step), channels, to);
  }
}

/// Applies the epilogue to sums that lie `pitch` apart, and stores those pixels of the run that are in the output.
template <class T>
void scatter(const float* sums, Index pitch, const Run& run, const Convolution<T>& conv) {
  const auto inside = run.inside(conv.out.shape);
  const Index first = inside[0], last = inside[1];  // With OpenMP, clang 16 cannot capture a structured binding.
  const Epilogue<T> finish = conv.epilogue;
  const Index channels = conv.out.shape[4], step = run.step * conv.out.strides[3], start = run.offset(conv.out.strides);
  T* const out = conv.out.data;
  const auto column = [&](Index c, auto... count) __attribute__((always_inline)) {
    const Vec scale = finish.scale != nullptr ? load(finish.scale + c, count...) : splat(1);
    const Vec bias = finish.bias != nullptr ? load(finish.bias + c, count...) : Vec{};
    for (Index i = first, offset = start + first * step + c; i < last; ++i, offset += step) {
      Vec sum = multiply_add(load(sums + i * pitch + c), scale, bias);
      if (finish.add != nullptr) sum += load(finish.add + offset, count...);
      store(out + offset, finish.relu ? larger(Vec{}, sum) : sum, count...);
    }
  };
  if (channels == 1 && step == 1) {  // The vectors then span pixels.
    const float scale = finish.scale != nullptr ? *finish.scale : 1, bias = finish.bias != nullptr ? *finish.bias : 0;
    return for_each_vector(last - first, [&](Index i, auto... count) {
      Vec sum{};
      if (pitch == 1) {
        sum = load(sums + first + i, count...);
      } else {
        AGD_UNROLLED(j, int{lanes}) sum[j] = sums[std::min(first + i + j, last - 1) * pitch];
      }
      sum = sum * scale + bias + (finish.add != nullptr ? load(finish.add + start + first + i, count...) : Vec{});
      store(out + start + first + i, finish.relu ? larger(Vec{}, sum) : sum, count...);
    });
  }
  Index c = 0;
  for (; c + lanes <= channels; c += lanes) column(c);
  if (has_masks && c < channels && pitch >= c + lanes) return column(c, channels - c);
  for (; c < channels; ++c) {
    for (Index i = first, offset = start + first * step + c; i < last; ++i, offset += step) {
      out[offset] = finish(sums[i * pitch + c], c, offset);
    }
  }
}

/// Fetches pixels into the cache a few lines at a time, so that arithmetic hides the wait for memory.
class Prefetcher {
 public:
  template <class T>
  void add(const View<const T>& image, const Run& run) {
    const auto [first, last] = run.inside(image.shape);
    const Index step = run.step * image.strides[3], lines = (last - first) * step * Index{sizeof(T)} / line;
    if (lines > 0)
      spans_.push_back({reinterpret_cast<const char*>(image.data + (run.offset(image.strides) + first * step)), lines});
    waiting_ += lines;
  }

  /// Fetches one of `shares` equal parts of what is waiting.
  void fetch_share(Index shares) {
    for (Index lines = divide_up(waiting_, shares); lines > 0; --lines, --waiting_) {
      Span& span = spans_.back();
      __builtin_prefetch(span.next, 0, 2);
      span.next += line;
      if (--span.lines == 0) spans_.pop_back();
    }
  }

 private:
  struct Span {
    const char* next;
    Index lines;
  };
  static constexpr Index line = 64;
  std::vector<Span> spans_;
  Index waiting_ = 0;
};

/// The longest run that starts at the `pixel`-th pixel of `shape` and ends before the `end`-th.
inline Run run_at(const Shape& shape, Index pixel, Index end) {
  const Index row = pixel / shape[3], plane = row / shape[2], x = pixel % shape[3];
  return {plane / shape[1], plane % shape[1], row % shape[2], x, 1, std::min(end - pixel, shape[3] - x)};
}

/// Packs in channels `first` to `last` of one tap, for the panel of out channels that starts at `column`.
inline void pack_tap(const Filter& filter, Index tap, Index column, Index first, Index last, float* to) {
  const Index row = tap / filter.shape[3];
  const float* from = &filter(column, row / filter.shape[2], row % filter.shape[2], tap % filter.shape[3], first);
  pack(from, last - first, filter.strides[4], std::min(panel, filter.shape[0] - column), filter.strides[0], to, panel);
}
