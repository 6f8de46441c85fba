// Turning the operands of a product into pairs of 16-bit integers, which multiply twice as fast as floats and keep
// more digits than bf16. Both vectors of each dot product are scaled to a length that just fits 16 bits. Then every
// element fits, and by the Cauchy-Schwarz inequality no sum can overflow 32 bits.

/// With fewer weights than this, converting costs more than it saves. So it does without a 16-bit multiply-add.
inline bool pairs_pay(Index inputs, Index outputs) {
  return lanes >= 8 && inputs % 32 == 0 && inputs * outputs >= (has_bf16 ? 1024 : 2048);
}

/// What one integer step is worth in vectors of these squared lengths. It is never zero.
inline Vec step_for(Vec squared_length) { return square_root(squared_length + 1e-37F) * (1 / 32700.F); }

/// Scales `low` and `high`, and rounds them into the two halves of each lane.
inline Vec pair_up(Vec low, Vec low_scale, Vec high, Vec high_scale) {
  const Vec rounder = splat(0x1.8p23F);  // Adding it leaves the nearest integer in the low bits.
  const auto low_bits = reinterpret_cast<WordVec>(multiply_add(low, low_scale, rounder));
  const auto high_bits = reinterpret_cast<WordVec>(multiply_add(high, high_scale, rounder));
  return reinterpret_cast<Vec>((low_bits & 0xffff) | high_bits << 16);
}

/// The length of each in channel's weights, relative to the longest. Moving this factor from the filter to the image
/// gives a channel digits by what it adds to the result, not by the unit that it happens to be measured in.
inline Tensor<float> channel_importance(const View<const float>& filter) {
  const Index inputs = filter.shape[4];
  auto importance = Tensor<float>::empty({inputs});
  const bool last = filter.strides[4] == 1;  // Otherwise the out channels are, and the sum runs along them.
  const View<const float> weights = last ? filter : filter.permute({4, 1, 2, 3, 0});
  const View<float> squares{importance.data(), last ? Shape{inputs} : Shape{inputs, 1, 1, 1, 1}};
  fold(Cpu{}, Add{}, squares, weights.shape, Square{}, weights);
  const std::span values(importance.data(), inputs);
  const float largest = *std::max_element(values.begin(), values.end()) + 1e-37F;
  for (float& value : values) value = std::sqrt(value / largest + 1e-12F);
  return importance;
}

/// Multiplies each row by `importance` and pairs, in place, its element i with element i + `width` / 2. Returns the
/// step, which all rows share.
inline float quantize_rows(float* data, Index rows, Index row_step, Index width, const float* importance) {
  const Index half = width / 2;
  Vec largest{}, total{};
  for (const float* row = data; row < data + rows * row_step; row += row_step) {
    Vec low{}, high{};
    for (Index i = 0; i < half; i += lanes) {
      const Vec first = load(row + i) * load(importance + i);
      const Vec second = load(row + half + i) * load(importance + half + i);
      low = multiply_add(first, first, low);
      high = multiply_add(second, second, high);
    }
    largest = larger(largest, low + high);
    total += low + high;
  }
  const Vec step = step_for(splat(sum_of_lanes(largest + 0 * total)));  // The total carries any NaN into the result.
  const Vec scale = 1 / step;
  for (Index i = 0; i < half; i += lanes) {
    const Vec low_scale = scale * load(importance + i), high_scale = scale * load(importance + half + i);
    for (float* at = data + i; at < data + rows * row_step; at += row_step) {
      store(at, pair_up(load(at), low_scale, load(at + half), high_scale));
    }
  }
  return step[0];
}

/// Pairs row i of a matrix with row i + `rows` / 2, rounded up. Each column gets its own step. Both matrices have
/// `row_step` between rows, and `to` may be `from` or before it.
inline void quantize_columns(const float* from, Index rows, Index row_step, Index width, float* to, float* steps) {
  const Index end = rows * row_step, half = divide_up(rows, 2) * row_step;
  for (const float* last = from + width; from < last; from += lanes, to += lanes, steps += lanes) {
    const auto partner = [&](Index i) { return half + i < end ? load(from + half + i) : Vec{}; };
    Vec low{}, high{};
    for (Index i = 0; i < half; i += row_step) {
      low = multiply_add(load(from + i), load(from + i), low);
      high = multiply_add(partner(i), partner(i), high);
    }
    const Vec step = step_for(low + high), scale = 1 / step;
    store(steps, step);
    for (Index i = 0; i < half; i += row_step) store(to + i, pair_up(load(from + i), scale, partner(i), scale));
  }
}
