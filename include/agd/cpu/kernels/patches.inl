// The inputs under the filter, as a matrix. Only a few of its rows exist at a time, so they stay in cache.

/// The type in which the direct product takes images of T.
template <class T>
using Operand = std::conditional_t<has_bf16, T, float>;

/// How many pixels ahead of the arithmetic memory is fetched.
inline constexpr Index fetch_distance = 48;

/// The inputs under the filter for a run of output pixels, as the rows of a matrix of A. Such a row is in pieces,
/// one for each row of taps.
template <class T, class A>
class Patches {
 public:
  struct Rows {
    const A* data;
    Index step;
    std::span<const Index> pieces;
    Index image_step = 0;  ///< `step` if the rows lie in the image. Copying them fetches ahead by itself.

    /// The inputs of `count` pixels that lie `distance` pixels on.
    Stretch ahead(Index distance, Index count) const { return {data, distance * image_step, count * image_step}; }
  };

  /// Pieces are rounded up to a multiple of `unit` elements. What that adds must be multiplied by zero.
  Patches(const View<const T>& in, const Shape& filter, const ConvAxes& axes, Index most_rows, Index unit)
      : in_(in),
        filter_(filter),
        axes_(axes),
        piece_(round_up(filter[3] * filter[4], unit)),
        pitch_(odd_pitch(divide_up(filter[1] * filter[2] * piece_, per_word<A>)) * per_word<A>),
        memory_(most_rows * pitch_ / per_word<A>) {
    clear(memory_.data(), most_rows * pitch_ / per_word<A>);
    for (const auto [z, y] : indices<2>({filter[1], filter[2]})) {
      in_image_.push_back(z * axes[0].dilation * in.strides[1] + y * axes[1].dilation * in.strides[2]);
      in_copy_.push_back(std::ssize(in_copy_) * piece_);
    }
  }

  Index piece_words() const { return piece_ / per_word<A>; }

  /// Away from the borders, each piece is a stretch of the image itself.
  Rows in_pieces(const Run& out) const {
    if constexpr (std::is_same_v<T, A>) {
      const Run first = source(out, 0, 0, 0), last = source(out, filter_[1] - 1, filter_[2] - 1, 0);
      const Index step = first.step * filter_[4], end = first.x * filter_[4] + (out.count - 1) * step + piece_;
      if (std::min({first.z, first.y, first.x}) >= 0 && last.z < in_.shape[1] && last.y < in_.shape[2] &&
          end <= in_.shape[3] * filter_[4] && (axes_[2].dilation == 1 || filter_[3] == 1)) {
        return {in_.data + first.offset(in_.strides), step, in_image_, step};
      }
    }
    return copied(out);
  }

  /// Rows whose pieces follow each other.
  Rows whole(const Run& out) const { return in_image_.size() == 1 ? in_pieces(out) : copied(out); }

 private:
  Rows copied(const Run& out) const {
    A* const patches = reinterpret_cast<A*>(memory_.data());
    for (Index z = 0; z < filter_[1]; ++z) {
      for (Index y = 0; y < filter_[2]; ++y) gather_row(out, z, y, patches + in_copy_[z * filter_[2] + y]);
    }
    return {patches, pitch_, in_copy_};
  }

  Run source(const Run& out, Index z, Index y, Index x) const {
    return {out.n,    axes_[0].source(out.z, z), axes_[1].source(out.y, y), axes_[2].source(out.x, x), axes_[2].stride,
            out.count};
  }

  /// One row of taps. Away from the borders, their inputs are one stretch of memory.
  void gather_row(const Run& out, Index z, Index y, A* to) const {
    const Run run = source(out, z, y, 0);
    const Index taps = filter_[3], channels = filter_[4], step = run.step * channels, pitch = pitch_;
    // The pixels whose taps are all inside.
    const auto [first, last] =
        run.inside(in_.shape[1], in_.shape[2], axes_[2].dilation == 1 ? in_.shape[3] - taps + 1 : 0);
    prefetch(in_.data, run.offset(in_.strides) + fetch_distance * step, run.count * step);
    const T* const image = in_.data;
    for (Index i = first, at = run.offset(in_.strides) + first * step; i < last; ++i, at += step) {
      copy_elements(image + at, taps * channels, to + i * pitch);
    }
    for (const auto& [begin, end] : {std::pair{Index{0}, first}, {last, run.count}}) {
      const Run border{out.n, out.z, out.y, out.x + begin, 1, end - begin};
      for (Index x = 0; x < taps && begin < end; ++x) {
        gather(in_, source(border, z, y, x), to + begin * pitch + x * channels, pitch, channels);
      }
    }
  }

  View<const T> in_;
  Shape filter_;
  ConvAxes axes_;
  Index piece_, pitch_;
  std::vector<Index> in_image_, in_copy_;
  Scratch memory_;
};

/// Calls `task(run)` for the pixels from `first` to `last` of `shape`, in runs of at most `most`.
template <class Task>
void for_each_run(const Shape& shape, Index first, Index last, Index most, const Task& task) {
  while (first < last) {
    const Run row = run_at(shape, first, last);
    for (Index x = 0; x < row.count; x += most)
      task(Run{row.n, row.z, row.y, row.x + x, 1, std::min(most, row.count - x)});
    first += row.count;
  }
}
