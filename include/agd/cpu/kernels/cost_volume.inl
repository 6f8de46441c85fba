// The cost volume, one image row a task. The row's features are first laid out [pixel, member of a group, group], so
// that a vector spans groups and no sum runs across its lanes.

struct Grouping {
  Index groups, members, pitch = round_up(groups, lanes);

  Index pixel_size() const { return members * pitch; }

  void interleave(const auto& row, float* to) const {
    for (Index x = 0; x < row.shape[0]; ++x) pack(&row(x), members, 1, groups, members, to + x * pixel_size(), pitch);
  }

  void deinterleave(const float* from, const View<float>& row) const {
    for (Index x = 0; x < row.shape[0]; ++x) pack(from + x * pixel_size(), groups, 1, members, pitch, &row(x), members);
  }
};

/// A few neighbouring pixels at once, so that their sums do not wait for each other. Their costs lie `step` apart.
template <int Pixels, class T>
[[gnu::always_inline]] inline void compare(const float* left, const float* right, const Grouping grouping,
                                           Matching matching, T* costs, Index step) {
  const Index size = grouping.pixel_size();
  for (Index group = 0; group < grouping.groups; group += lanes) {
    Vec sums[Pixels]{};
    if (matching == Matching::distance) {
      for (Index i = group; i < size; i += grouping.pitch) {
        AGD_UNROLLED(k, Pixels) {
          const Vec difference = load(left + k * size + i) - load(right + k * size + i);
          sums[k] = multiply_add(difference, difference, sums[k]);
        }
      }
      AGD_UNROLLED(k, Pixels) sums[k] = square_root(sums[k]);
    } else {
      for (Index i = group; i < size; i += grouping.pitch) {
        AGD_UNROLLED(k, Pixels) sums[k] = multiply_add(load(left + k * size + i), load(right + k * size + i), sums[k]);
      }
      AGD_UNROLLED(k, Pixels) sums[k] /= static_cast<float>(grouping.members);
    }
    AGD_UNROLLED(k, Pixels) store(costs + k * step + group, sums[k], std::min(lanes, grouping.groups - group));
  }
}

/// Calls `visit(level, first column, last column, the row's offset)` along one image row. Columns are taken in strips,
/// so that the features which all levels of a strip compare stay in the nearest cache.
template <class T, class Visit>
[[gnu::always_inline]] inline void for_each_column_strip(const View<T>& volume, Index n, Index y, const Visit& visit) {
  const Index strip = 8, levels = volume.shape[1], width = volume.shape[3];
  for (Index first = 0; first < width; first += strip) {
    for (Index d = 0; d < levels; ++d)
      visit(d, first, std::min(width, first + strip), Run{n, d, y, 0, 1, width}.offset(volume.strides));
  }
}

template <class T>
void cost_volume_forward(Isa, const Stereo<View<const T>>& features, const Stereo<View<const T>>& extra, Index groups,
                         Matching matching, const View<T>& volume) {
  const Grouping grouping{groups, features.left.shape[3] / groups};
  const Index height = volume.shape[2], width = volume.shape[3], channels = volume.shape[4];
  const Index extras = extra.left.shape[3], size = grouping.pixel_size();
  parallel_for(volume.shape[0] * height, [&](Index task) {
    const Index n = task / height, y = task % height;
    const Scratch left(width * size), right(width * size);
    grouping.interleave(features.left[n][y], left);
    grouping.interleave(features.right[n][y], right);
    const T *const left_extra = extra.left[n][y].data, *const right_extra = extra.right[n][y].data;
    for_each_column_strip(volume, n, y, [&](Index d, Index first, Index last, Index row) {
      T* const out = volume.data + row;
      prefetch(out + first * channels, 2 * volume.strides[1], (last - first) * channels);
      const Index seen = std::clamp(d, first, last);  // Before it, the match would lie outside the right view.
      clear(out + first * channels, (seen - first) * channels);
      Index x = seen;
      for (; x + 4 <= last; x += 4)
        compare<4>(left + x * size, right + (x - d) * size, grouping, matching, out + x * channels, channels);
      for (; x < last; ++x)
        compare<1>(left + x * size, right + (x - d) * size, grouping, matching, out + x * channels, channels);
      for (x = seen; extras > 0 && x < last; ++x) {
        copy_elements(left_extra + x * extras, extras, out + x * channels + groups);
        copy_elements(right_extra + (x - d) * extras, extras, out + x * channels + groups + extras);
      }
    });
  });
}

/// Adds the gradient of `compare` to both pixels' features.
template <class T>
void compare_backward(Stereo<const float*> in, const Grouping grouping, Matching matching, const T* costs,
                      const T* d_costs, Stereo<float*> d_in) {
  for (Index group = 0; group < grouping.pitch; group += lanes) {
    const bool distance = matching == Matching::distance;
    const Index count = std::min(lanes, grouping.groups - group);
    const Vec divisor = distance ? load(costs + group, count) : splat(static_cast<float>(grouping.members));
    const Vec factor = divisor > 0.F ? load(d_costs + group, count) / divisor : Vec{};
    for (Index i = group; i < grouping.pixel_size(); i += grouping.pitch) {
      const Vec left = load(in.left + i), right = load(in.right + i);
      store(d_in.left + i, multiply_add(factor, distance ? left - right : right, load(d_in.left + i)));
      store(d_in.right + i, multiply_add(factor, distance ? right - left : left, load(d_in.right + i)));
    }
  }
}

template <class T>
void cost_volume_backward(Isa, const Stereo<View<const T>>& features, Index groups, Matching matching,
                          const View<const T>& volume, const View<const T>& d_volume,
                          const Stereo<View<float>>& d_features, const Stereo<View<float>>& d_extra) {
  const Grouping grouping{groups, features.left.shape[3] / groups};
  const Index height = volume.shape[2], width = volume.shape[3];
  const Index extras = d_extra.left.shape[3], size = grouping.pixel_size();
  parallel_for(volume.shape[0] * height, [&](Index task) {
    const Index n = task / height, y = task % height;
    const Scratch left(width * size), right(width * size), d_left(width * size), d_right(width * size);
    grouping.interleave(features.left[n][y], left);
    grouping.interleave(features.right[n][y], right);
    std::fill_n(d_left.data(), width * size, 0.F);
    std::fill_n(d_right.data(), width * size, 0.F);
    float *const d_left_extra = d_extra.left[n][y].data, *const d_right_extra = d_extra.right[n][y].data;
    for_each_column_strip(volume, n, y, [&](Index d, Index first, Index last, Index row) {
      for (Index x = std::max(first, d); x < last; ++x) {
        const Index offset = row + x * volume.shape[4];
        const T *const out = volume.data + offset, *const d_out = d_volume.data + offset;
        prefetch(out, 2 * volume.strides[1], groups);
        prefetch(d_out, 2 * volume.strides[1], groups + 2 * extras);
        compare_backward({left + x * size, right + (x - d) * size}, grouping, matching, out, d_out,
                         {d_left + x * size, d_right + (x - d) * size});
        add_elements(d_out + groups, extras, d_left_extra + x * extras);
        add_elements(d_out + groups + extras, extras, d_right_extra + (x - d) * extras);
      }
    });
    grouping.deinterleave(d_left, d_features.left[n][y]);
    grouping.deinterleave(d_right, d_features.right[n][y]);
  });
}
