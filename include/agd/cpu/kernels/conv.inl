// The three passes of a convolution, and the rule that picks an algorithm for each.

/// The cheapest tiling, unless none fits or the direct product is cheaper still. Only shapes enter the estimate, so
/// results repeat. Its unit is one multiply-add. Tiles of more than `most_points` would leave the cache.
template <class T>
std::optional<Tiling> choose_tiling(const Shape& filter, const ConvAxes& axes, bool transposed, const Shape& out,
                                    Index most_points = 405) {
  const Index stride = axes[2].stride;
  const bool flat = filter[1] == 1 && axes[0].stride == 1 && axes[0].padding == 0;
  for (int axis = flat ? 1 : 0; axis < 3; ++axis) {
    const ConvAxis& a = axes[axis];
    const bool fits = stride == 1 || (stride == 2 && a.dilation == 1 && (!transposed || a.padding == 1));
    if (filter[axis + 1] != 3 || a.stride != stride || !fits) return std::nullopt;
  }
  using Sizes = std::array<const AxisScheme*, 2>;
  const Sizes sizes = stride == 1  ? Sizes{&axis_scheme<schemes::sliding_4, T>, &axis_scheme<schemes::sliding_2, T>}
                      : transposed ? Sizes{&axis_scheme<schemes::doubling_4, T>, &axis_scheme<schemes::doubling_2, T>}
                                   : Sizes{&axis_scheme<schemes::halving_4, T>, &axis_scheme<schemes::halving_2, T>};
  // What the transforms cost, as measured. Pairs multiply twice as fast, but making them is one more transform.
  const Index outputs = round_up(filter[0], 8), weights = filter[4] * outputs, per_weight = 24;
  const Index per_channel = per_word<Operand<T>> == 2 ? 15 : 10, products = weights / per_word<Operand<T>>;
  const Index used_taps = filter.axes(1, 4).count() * out.axes(0, 4).count() / (!transposed ? 1 : flat ? 4 : 8);
  Index lowest = used_taps * (products + filter[4]);
  std::optional<Tiling> best;
  for (const AxisScheme* depth : sizes) {
    for (const AxisScheme* plane : sizes) {
      const Tiling tiling(flat ? axis_scheme<schemes::flat, T> : *depth, *plane, axes, transposed, out);
      const Index per_point = products + per_channel * (round_up(filter[4], 8) + outputs);
      const Index cost = tiling.counts.count() * tiling.points() * per_point + per_weight * tiling.weights() * weights;
      if (cost < lowest && tiling.points() <= most_points) {
        lowest = cost;
        best.emplace(tiling);
      }
    }
  }
  return best;
}

template <class T>
void convolve(const Convolution<T>& conv) {
  const auto tiling = choose_tiling<T>(conv.filter.shape, conv.axes, false, conv.out.shape);
  tiling ? winograd_forward(conv, *tiling) : direct_forward<T>({conv});
}

/// Splits a transposed convolution into ordinary ones, so that no zeros are multiplied. Along each axis, the outputs
/// with one remainder modulo the stride meet the same few taps, in reverse order.
template <class T>
void split_by_phase(const Convolution<T>& conv, std::vector<Convolution<T>>& phases, int axis = 0) {
  if (axis == 3) return phases.push_back(conv);
  const auto [stride, padding, dilation] = conv.axes[axis];
  const int along = axis + 1;
  const Index common = std::gcd(stride, dilation);
  for (Index phase = 0; phase < std::min(stride, conv.out.shape[along]); ++phase) {
    Index last_tap = conv.filter.shape[along] - 1;
    while (last_tap >= 0 && (phase + padding - last_tap * dilation) % stride != 0) --last_tap;
    Convolution<T> part = conv;
    part.filter.data += std::max<Index>(last_tap, 0) * conv.filter.strides[along];
    part.filter.shape[along] = divide_up(last_tap + 1, stride / common);
    part.filter.strides[along] *= -(stride / common);
    part.axes[axis] = {.padding = (last_tap * dilation - phase - padding) / stride, .dilation = dilation / common};
    part.out = conv.out.slice(along, phase, conv.out.shape[along], stride);
    if (conv.epilogue.add != nullptr) part.epilogue.add += part.out.data - conv.out.data;
    split_by_phase(part, phases, axis + 1);
  }
}

inline bool has_unit_strides(const ConvAxes& axes) {
  return axes[0].stride == 1 && axes[1].stride == 1 && axes[2].stride == 1;
}

/// With unit strides, a convolution is the transposed one of the mirrored filter, along these axes.
inline ConvAxes flipped(ConvAxes axes, const Shape& filter) {
  for (int axis = 0; axis < 3; ++axis) axes[axis].padding = axes[axis].source(0, filter[axis + 1] - 1);
  return axes;
}

template <class T>
View<T> flipped(const View<T>& filter) {
  return filter.flip(1).flip(2).flip(3);
}

template <class T>
void conv_forward(Isa, const View<const T>& x, const Filter& w, const ConvAxes& axes, const Epilogue<T>& epilogue,
                  const View<T>& y) {
  if (spreading_pays(w.shape) && has_unit_strides(axes)) {
    return spread_backward<T>({x, flipped(w), flipped(axes, w.shape), epilogue, y});
  }
  const Convolution<T> conv{x, w, axes, epilogue, y};
  if (is_dot_product(w.shape, x.shape, y.shape, axes)) return dot_forward(conv);
  is_wide_product(w.shape, x.shape, y.shape, axes) ? wide_forward(conv) : convolve(conv);
}

template <class T>
void conv_backward_data(Isa, const View<const T>& dy, const Filter& w, const ConvAxes& axes,
                        const Epilogue<T>& epilogue, const View<T>& dx) {
  const Convolution<T> conv{dy, w.permute({4, 1, 2, 3, 0}), axes, epilogue, dx};
  if (is_wide_product(w.shape, dx.shape, dy.shape, axes)) return wide_forward(conv);
  if (spreading_pays(conv.filter.shape)) return spread_backward(conv);
  const auto tiling = axes[2].stride == 2 ? choose_tiling<T>(conv.filter.shape, axes, true, dx.shape) : std::nullopt;
  if (tiling) return winograd_forward(conv, *tiling);
  std::vector<Convolution<T>> phases;
  split_by_phase(conv, phases);
  phases.size() == 1 ? convolve(phases[0]) : direct_forward(phases);
}

template <class T>
void conv_backward_weights(Isa, const View<const T>& x, const View<const T>& dy, const ConvAxes& axes,
                           const View<float>& dw) {
  if (is_wide_product(dw.shape, x.shape, dy.shape, axes)) return wide_weight_gradient(x, dy, dw);
  if (spreading_pays(dw.shape) && has_unit_strides(axes)) {  // Patches of dy are far smaller than those of x.
    return direct_weight_gradient(dy, x, flipped(axes, dw.shape), flipped(dw).permute({4, 1, 2, 3, 0}));
  }
  const auto tiling = choose_tiling<T>(dw.shape, axes, false, dy.shape, /*most_points=*/216);
  tiling ? winograd_weight_gradient(x, dy, *tiling, dw) : direct_weight_gradient(x, dy, axes, dw);
}
