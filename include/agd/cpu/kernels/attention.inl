// Attention within one line of tokens. Scores exist for a few queries at a time; backward computes them again.
// Multi-head attention is that for each line and head. Criss-cross attention is that within each row and then within
// each column, merged through the logarithm of each softmax's denominator.

/// Tokens that attend to each other.
struct Line {
  Index first, step, length;  ///< In tokens.
  /// Whether they have attended along their rows already. Then they add to that, and do not meet themselves again.
  bool is_column = false;
  float scale = 1;  ///< Of the scores.

  Index pitch() const { return odd_pitch(length); }
};

/// Some channels of each token.
template <class T>
struct Channels {
  T* data;
  Index count, step = count;

  T* of(const Line& line, Index i) const { return data + (line.first + i * line.step) * step; }
};

/// A line's tokens as the rows of a matrix whose width is whole vectors, or else as its columns.
struct LineMatrix {
  Index channels, pitch;
  Scratch data;

  template <class T>
  LineMatrix(const Channels<const T>& tokens, const Line& line, bool transposed, float scale = 1)
      : channels(tokens.count),
        pitch(transposed ? line.pitch() : round_up(channels, lanes)),
        data(pitch * (transposed ? channels : line.length)) {
    if (transposed) {
      pack(tokens.of(line, 0), channels, 1, line.length, line.step * tokens.step, data, pitch);
    } else {
      pack(tokens.of(line, 0), line.length, line.step * tokens.step, channels, 1, data, pitch);
      for (Index i = 0; scale != 1 && i < line.length * pitch; i += lanes) store(data + i, scale * load(data + i));
    }
  }
};

inline constexpr Index query_block = 12;

/// The dot products of `count` tokens of `a`, from the `first`, with all tokens of the transposed `b`.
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

/// Each of `count` rows of `weights` sums the tokens of `b`.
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

/// The transpose of that: spreads `count` tokens of `b`, from the `first`, over the whole line.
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

template <class T>
struct Attended {
  Channels<T> q, k, v;
};

template <class T>
void attend(const Attended<const T>& in, const Line& line, const Channels<T>& context,
            const Channels<float>& log_sums) {
  const LineMatrix queries(in.q, line, false, line.scale), keys(in.k, line, true), values(in.v, line, false);
  const Scratch scores(query_block * line.pitch()), sums(query_block * values.pitch);
  std::array<float, query_block> scales{}, row_shares{};
  for (Index first = 0; first < line.length; first += query_block) {
    const Index count = std::min(query_block, line.length - first);
    dot_products(queries, first, count, keys, line, scores);
    mask_scores(scores, first, count, line);
    for (Index i = 0; i < count; ++i) {
      float* row = scores + i * line.pitch();
      float& log_sum = *log_sums.of(line, first + i);
      prefetch(context.of(line, first + i), 0, values.channels);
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
      T* out = context.of(line, first + i);
      for_each_vector(values.channels, [&](Index c, auto... used) {
        const Vec from_row = line.is_column ? load(out + c, used...) * row_shares[i] : Vec{};
        store(out + c, load(sums + i * values.pitch + c) * scales[i] + from_row, used...);
      });
    }
  }
}

template <class T>
void deliver(const float* from, Index pitch, float scale, const Line& line, const Channels<T>& to) {
  for (Index i = 0; i < line.length; ++i) {
    for_each_vector(to.count, [&, out = to.of(line, i)](Index c, auto... used) {
      store(out + c, scale * load(from + i * pitch + c) + (line.is_column ? load(out + c, used...) : Vec{}), used...);
    });
  }
}

template <class T>
void attend_backward(const Attended<const T>& in, const Line& line, const Channels<const float>& log_sums,
                     const Channels<const T>& d_context, const Channels<const float>& mean_d_weight,
                     const Attended<T>& d_in) {
  const LineMatrix queries(in.q, line, false, line.scale), keys(in.k, line, false), d_outs(d_context, line, false);
  const LineMatrix keys_across(in.k, line, true), values_across(in.v, line, true);
  // Each block passes over all the keys' gradients, so wide ones want tall blocks.
  const Index block = keys.channels > 16 ? 4 * query_block : query_block;
  const Scratch weights(block * line.pitch()), d_scores(block * line.pitch());
  const Scratch d_queries(line.length * keys.pitch), d_keys(line.length * keys.pitch);
  const Scratch d_values(line.length * d_outs.pitch);
  for (Index first = 0; first < line.length; first += block) {
    const Index count = std::min(block, line.length - first);
    dot_products(queries, first, count, keys_across, line, weights);
    mask_scores(weights, first, count, line);
    dot_products(d_outs, first, count, values_across, line, d_scores);
    for (Index i = 0; i < count; ++i) {
      float *weight = weights + i * line.pitch(), *d_score = d_scores + i * line.pitch();
      exponentiate(weight, line.length, *log_sums.of(line, first + i));
      const float mean = *mean_d_weight.of(line, first + i);
      for (Index j = 0; j < line.length; j += lanes) store(d_score + j, load(weight + j) * (load(d_score + j) - mean));
    }
    weighted_sums(d_scores, count, keys, line, d_queries + first * keys.pitch);
    spread(d_scores, first, count, queries, line, d_keys);
    spread(weights, first, count, d_outs, line, d_values);
  }
  deliver(d_queries, keys.pitch, line.scale, line, d_in.q);
  deliver(d_keys, keys.pitch, 1, line, d_in.k);
  deliver(d_values, d_outs.pitch, 1, line, d_in.v);
}

/// All rows in parallel, then all columns.
template <class Task>
void for_each_row_and_column(const Shape& shape, const Task& task) {
  const Index height = shape[1], width = shape[2];
  parallel_for(shape[0] * height, [&](Index i) { task(Line{i * width, 1, width}); });
  parallel_for(shape[0] * width, [&](Index i) {
    task(Line{i / width * height * width + i % width, width, height, true});
  });
}

template <class T>
Channels<T> all_of(const View<T>& image) {
  return {image.data, image.shape[3]};
}

inline void criss_cross_forward(Isa, const View<const float>& q, const View<const float>& k, const View<const float>& v,
                                const View<float>& context, const View<float>& log_sums) {
  for_each_row_and_column(q.shape, [&](const Line& line) {
    attend<float>({all_of(q), all_of(k), all_of(v)}, line, all_of(context), all_of(log_sums));
  });
}

inline void criss_cross_backward(Isa, const View<const float>& q, const View<const float>& k,
                                 const View<const float>& v, const View<const float>& log_sums,
                                 const View<const float>& d_context, const View<const float>& mean_d_weight,
                                 const View<float>& dq, const View<float>& dk, const View<float>& dv) {
  for_each_row_and_column(q.shape, [&](const Line& line) {
    attend_backward<float>({all_of(q), all_of(k), all_of(v)}, line, all_of(log_sums), all_of(d_context),
                           all_of(mean_d_weight), {all_of(dq), all_of(dk), all_of(dv)});
  });
}

/// Calls `task(line, head)` for a context of [outer, length, inner, head, channel].
template <class Task>
void for_each_head(const Shape& shape, const Task& task) {
  const Index length = shape[1], inner = shape[2], heads = shape[3], together = length < 64 ? heads : 1;
  parallel_for(shape[0] * inner * heads / together, [&](Index i) {
    const Index line = i * together / heads;
    for (Index head = i * together; head < (i + 1) * together; ++head) {
      task(Line{line / inner * length * inner + line % inner, inner, length, false, 1 / std::sqrt(float(shape[4]))},
           head % heads);
    }
  });
}

template <class T>
Channels<T> head_of(const View<T>& tokens, Index head) {
  return {&tokens(0, 0, 0, head), tokens.shape[4], tokens.shape[3] * tokens.shape[4]};
}

template <class T>
Attended<T> parts_of(const View<T>& qkv, Index head) {
  const auto part = [&](Index i) { return Channels<T>{&qkv(0, 0, 0, i, head), qkv.shape[5], qkv.strides[2]}; };
  return {part(0), part(1), part(2)};
}

template <class T>
void attention_forward(Isa, const View<const T>& qkv, const View<T>& context, const View<float>& log_sums) {
  for_each_head(context.shape, [&](const Line& line, Index head) {
    attend(parts_of(qkv, head), line, head_of(context, head), head_of(log_sums, head));
  });
}

template <class T>
void attention_backward(Isa, const View<const T>& qkv, const View<const float>& log_sums,
                        const View<const T>& d_context, const View<const float>& mean_d_weight, const View<T>& d_qkv) {
  for_each_head(d_context.shape, [&](const Line& line, Index head) {
    attend_backward(parts_of(qkv, head), line, head_of(log_sums, head), head_of(d_context, head),
                    head_of(mean_d_weight, head), parts_of(d_qkv, head));
  });
}
