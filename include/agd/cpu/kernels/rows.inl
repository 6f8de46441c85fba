// Softmax, GELU and the normalisation of rows: the ops that only pass through memory.

/// Along the middle axis of [outer, axis, inner], for a vector of inner positions at a time.
inline void softmax_kernel(Isa, const View<const float>& x, float* y) {
  const Index length = x.shape[1], inner = x.shape[2], width = std::min<Index>(inner, 256),
              parts = divide_up(inner, width);
  const Index strips = x.shape[0] * parts, share = divide_up(loops::task_elements, length * width);
  parallel_for(divide_up(strips, share), [&](Index task) {
    for (Index strip = task * share; strip < std::min(strips, (task + 1) * share); ++strip) {
      const Index left = strip % parts * width, start = strip / parts * length * inner + left, end = length * inner;
      for_each_vector(std::min(width, inner - left),
                      [=, in = x.data + start, out = y + start](Index first, auto... count) {
                        Vec peak = load(in + first, count...), total{};
                        for (Index i = first; i < end; i += inner) peak = larger(load(in + i, count...), peak);
                        for (Index i = first; i < end; i += inner) {
                          const Vec power = exp_of_negative(load(in + i, count...) - peak);
                          store(out + i, power, count...);
                          total += power;
                        }
                        total = 1 / total;
                        for (Index i = first; i < end; i += inner)
                          store(out + i, load(out + i, count...) * total, count...);
                      });
    }
  });
}

/// Φ(x) and φ(x) of the normal distribution, to 2·10⁻⁷, by formula 26.2.17 of Abramowitz and Stegun.
inline std::array<Vec, 2> normal_distribution(Vec x) {
  const Vec density = 0.39894228F * exp_of_negative(-0.5F * x * x), t = 1 / (1 + 0.2316419F * larger(x, -x));
  Vec series = multiply_add(t, splat(1.330274429F), splat(-1.821255978F));
  series = multiply_add(series, t, splat(1.781477937F));
  series = multiply_add(series, t, splat(-0.356563782F));
  series = multiply_add(series, t, splat(0.319381530F));
  const Vec tail = density * t * series;
  return {x < 0 ? tail : 1 - tail, density};
}

/// With `dy`, it stores the gradient instead of the value. `out` may be either input.
template <class T>
void gelu_kernel(Isa, const T* x, const T* dy, Index length, T* out) {
  parallel_for(divide_up(length, loops::task_elements), [&](Index task) {
    const Index first = task * loops::task_elements;
    const T *const in = x + first, *const slopes = dy != nullptr ? dy + first : nullptr;
    T* const to = out + first;
    for_each_vector(std::min(loops::task_elements, length - first), [=](Index i, auto... count) {
      const Vec value = load(in + i, count...);
      const auto [below, density] = normal_distribution(value);
      store(to + i, slopes != nullptr ? load(slopes + i, count...) * (below + value * density) : value * below,
            count...);
    });
  });
}

inline Index row_tasks(const Shape& matrix) { return std::min(matrix[0], divide_up(matrix.count(), 1 << 16)); }

/// Calls `visit(task, row)` in parallel.
template <class Visit>
void for_each_row(const Shape& matrix, const Visit& visit) {
  const Index tasks = row_tasks(matrix);
  parallel_for(tasks, [&](Index task) {
    for (Index row = matrix[0] * task / tasks; row < matrix[0] * (task + 1) / tasks; ++row) visit(task, row);
  });
}

template <class T>
void normalize_rows_forward(Isa, const View<const T>& x, const RowNorm<float>& norm, const View<T>& y) {
  const Index width = x.shape[1];
  for_each_row(x.shape, [&](Index, Index row) {
    const T* const in = &x(row);
    T* const out = &y(row);
    Vec sum{}, squares{};
    for_each_vector(width, [&](Index i, auto... count) { sum += load(in + i, count...); });
    const float mean = norm.mean[row] = sum_of_lanes(sum) * norm.mean_share;
    for_each_vector(width, [&](Index i, auto... count) {
      const Vec deviation = load(in + i, count...) - mean;
      squares += first_lanes(deviation * deviation, count...);
    });
    const float inverse = norm.inverse[row] = norm.inverse_length(sum_of_lanes(squares));
    for_each_vector(width, [=, scale = norm.scale, shift = norm.shift](Index i, auto... count) {
      const Vec unit = (load(in + i, count...) - mean) * inverse;
      store(out + i, multiply_add(unit, load(scale + i, count...), load(shift + i, count...)), count...);
    });
  });
}

/// Returns each task's gradients of the scale and the shift: [task, 2, channel].
template <class T>
Tensor<float> normalize_rows_backward(Isa, const View<const T>& x, const RowNorm<float>& norm, const T* dy, T* dx) {
  const Index width = x.shape[1];
  auto sums = Tensor<float>::zeros({row_tasks(x.shape), 2, width});
  for_each_row(x.shape, [&](Index task, Index row) {
    const T *const in = &x(row), *const d_out = dy + row * width;
    const float mean = norm.mean[row], inverse = norm.inverse[row], *const scale = norm.scale;
    float *const d_scale = &sums(task, 0), *const d_shift = &sums(task, 1);
    Vec total{}, along{};
    for_each_vector(width, [&](Index i, auto... count) {
      const Vec unit = (load(in + i, count...) - mean) * inverse, slope = load(d_out + i, count...);
      store(d_scale + i, multiply_add(slope, unit, load(d_scale + i, count...)), count...);
      store(d_shift + i, slope + load(d_shift + i, count...), count...);
      total += slope * load(scale + i, count...);
      along += slope * load(scale + i, count...) * unit;
    });
    const float offset = sum_of_lanes(total) * norm.mean_share, stretch = sum_of_lanes(along) * norm.square_share;
    for_each_vector(width, [=, d_in = dx + row * width](Index i, auto... count) {
      const Vec unit = (load(in + i, count...) - mean) * inverse;
      store(d_in + i, inverse * (load(d_out + i, count...) * load(scale + i, count...) - offset - unit * stretch),
            count...);
    });
  });
  return sums;
}
