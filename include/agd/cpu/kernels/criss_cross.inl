// Criss-cross attention as ordinary attention within each row, then within each column, merged through the logarithm
// of each softmax's denominator. Scores exist for a few queries of one line at a time; backward computes them again.

/// One row or column of an image.
struct Line {
  Index first, step, length;  ///< In pixels.
  bool is_column;             ///< A pixel meets itself in its row, so not again in its column.

  Index pixel(Index i) const { return first + i * step; }
  Index pitch() const { return odd_pitch(length); }
};

/// A line's pixels as the rows of a matrix whose width is whole vectors, or else as its columns.
struct LineMatrix {
  Index channels, pitch;
  Scratch data;

  LineMatrix(const View<const float>& image, const Line& line, bool transposed)
      : channels(image.shape[3]),
        pitch(transposed ? line.pitch() : round_up(channels, lanes)),
        data(pitch * (transposed ? channels : line.length)) {
    const float* from = image.data + line.first * channels;
    if (transposed) {
      pack(from, channels, 1, line.length, line.step * channels, data, pitch);
    } else {
      pack(from, line.length, line.step * channels, channels, 1, data, pitch);
    }
  }
};

inline constexpr Index query_block = 12;

/// The dot products of `count` pixels of `a`, from the `first`, with all pixels of the transposed `b`.
inline void dot_products(const LineMatrix& a, Index first, Index count, const LineMatrix& b, const Line& line,
                         float* out) {
  multiply({.rows = count,
            .columns = line.length,
            .depth = a.channels,
            .a = a.data + first * a.pitch,
            .a_row_step = a.pitch,
            .b = b.data,
            .b_depth_step = b.pitch,
            .c = out,
            .c_row_step = line.pitch()});
}

/// Each of `count` rows of `weights` sums the pixels of `b`.
inline void weighted_sums(const float* weights, Index count, const LineMatrix& b, const Line& line, float* out) {
  multiply({.rows = count,
            .columns = b.channels,
            .depth = line.length,
            .a = weights,
            .a_row_step = line.pitch(),
            .b = b.data,
            .b_depth_step = b.pitch,
            .c = out,
            .c_row_step = b.pitch});
}

/// The transpose of that: spreads `count` pixels of `b`, from the `first`, over the whole line.
inline void spread(const float* weights, Index first, Index count, const LineMatrix& b, const Line& line, float* out) {
  multiply({.rows = line.length,
            .columns = b.channels,
            .depth = count,
            .a = weights,
            .a_row_step = 1,
            .a_depth_step = line.pitch(),
            .b = b.data + first * b.pitch,
            .b_depth_step = b.pitch,
            .c = out,
            .c_row_step = b.pitch,
            .accumulate = first > 0});
}

inline void mask_scores(float* scores, Index first, Index count, const Line& line) {
  for (Index query = first; query < first + count; ++query, scores += line.pitch()) {
    for (Index i = line.length; i < round_up(line.length, lanes); ++i) scores[i] = masked_score;
    if (line.is_column) scores[query] = masked_score;
  }
}

/// Replaces each score by exp(score − shift), and returns their sum.
inline float exponentiate(float* scores, Index length, float shift) {
  Vec sum{};
  for (Index i = 0; i < length; i += lanes) {
    const Vec weight = exp_of_negative(load(scores + i) - shift);
    store(scores + i, weight);
    sum += weight;
  }
  return sum_of_lanes(sum);
}

/// All rows in parallel, then all columns.
template <class Task>
void for_each_line(const Shape& shape, const Task& task) {
  const Index height = shape[1], width = shape[2];
  parallel_for(shape[0] * height, [&](Index i) { task(Line{i * width, 1, width, false}); });
  parallel_for(shape[0] * width, [&](Index i) {
    task(Line{i / width * height * width + i % width, width, height, true});
  });
}

inline void criss_cross_forward(Isa, const View<const float>& q, const View<const float>& k, const View<const float>& v,
                                const View<float>& context, const View<float>& log_sums) {
  for_each_line(q.shape, [&](const Line& line) {
    const LineMatrix queries(q, line, false), keys(k, line, true), values(v, line, false);
    const Scratch scores(query_block * line.pitch()), sums(query_block * values.pitch);
    std::array<float, query_block> scales{}, row_shares{};
    for (Index first = 0; first < line.length; first += query_block) {
      const Index count = std::min(query_block, line.length - first);
      dot_products(queries, first, count, keys, line, scores);
      mask_scores(scores, first, count, line);
      for (Index i = 0; i < count; ++i) {
        float* row = scores + i * line.pitch();
        float& log_sum = log_sums.data[line.pixel(first + i)];
        prefetch(context.data, line.pixel(first + i) * values.channels, values.channels);
        Vec peaks = splat(line.is_column ? log_sum : masked_score);
        for (Index j = 0; j < line.length; j += lanes) peaks = larger(peaks, load(row + j));
        const float peak = largest_lane(peaks), from_row = line.is_column ? std::exp(log_sum - peak) : 0;
        const float total = from_row + exponentiate(row, line.length, peak);
        log_sum = peak + std::log(total);
        scales[i] = 1 / total;
        row_shares[i] = from_row / total;
      }
      weighted_sums(scores, count, values, line, sums);
      for (Index i = 0; i < count; ++i) {
        float* out = context.data + line.pixel(first + i) * values.channels;
        for (Index c = 0; c < values.channels; c += lanes) {
          const Index used = std::min(lanes, values.channels - c);
          const Vec from_row = line.is_column ? load(out + c, used) * row_shares[i] : Vec{};
          store(out + c, load(sums + i * values.pitch + c) * scales[i] + from_row, used);
        }
      }
    }
  });
}

inline void add_to_line(const float* from, Index pitch, const Line& line, const View<float>& image) {
  const Index channels = image.shape[3];
  for (Index i = 0; i < line.length; ++i)
    add_elements(from + i * pitch, channels, image.data + line.pixel(i) * channels);
}

inline void criss_cross_backward(Isa, const View<const float>& q, const View<const float>& k,
                                 const View<const float>& v, const View<const float>& log_sums,
                                 const View<const float>& d_context, const View<const float>& mean_d_weight,
                                 const View<float>& dq, const View<float>& dk, const View<float>& dv) {
  for_each_line(q.shape, [&](const Line& line) {
    const LineMatrix queries(q, line, false), keys(k, line, false), d_outs(d_context, line, false);
    const LineMatrix keys_across(k, line, true), values_across(v, line, true);
    const Scratch weights(query_block * line.pitch()), d_scores(query_block * line.pitch());
    const Scratch d_queries(line.length * keys.pitch), d_keys(line.length * keys.pitch);
    const Scratch d_values(line.length * d_outs.pitch);
    for (Index first = 0; first < line.length; first += query_block) {
      const Index count = std::min(query_block, line.length - first);
      dot_products(queries, first, count, keys_across, line, weights);
      mask_scores(weights, first, count, line);
      dot_products(d_outs, first, count, values_across, line, d_scores);
      for (Index i = 0; i < count; ++i) {
        float *weight = weights + i * line.pitch(), *d_score = d_scores + i * line.pitch();
        exponentiate(weight, line.length, log_sums.data[line.pixel(first + i)]);
        const float mean = mean_d_weight.data[line.pixel(first + i)];
        for (Index j = 0; j < line.length; j += lanes)
          store(d_score + j, load(weight + j) * (load(d_score + j) - mean));
      }
      weighted_sums(d_scores, count, keys, line, d_queries + first * keys.pitch);
      spread(d_scores, first, count, queries, line, d_keys);
      spread(weights, first, count, d_outs, line, d_values);
    }
    add_to_line(d_queries, keys.pitch, line, dq);
    add_to_line(d_keys, keys.pitch, line, dk);
    add_to_line(d_values, d_outs.pitch, line, dv);
  });
}
