// Soft-argmin with a vector across pixels. The interpolated scores of all disparities exist for one vector at a time.

/// The disparities, grouped by the level below them, so that each level is loaded once and its gradient stored once.
struct LevelSpans {
  std::vector<Index> ends;     ///< For each level: the disparity after its last.
  std::vector<float> weights;  ///< For each disparity: the share of the level above.

  explicit LevelSpans(const Interpolation& levels) : ends(levels.inputs) {
    for (Index k = 0; k < levels.outputs; ++k) {
      ends[levels[k].low] = k + 1;
      weights.push_back(static_cast<float>(levels[k].weight));
    }
  }
};

/// The softmax over the disparities of the scores of `lanes` pixels.
class DisparitySoftmax {
 public:
  DisparitySoftmax(const LevelSpans& spans, Index pitch)
      : spans_(spans), pitch_(pitch), exponentials_(std::ssize(spans.weights) * lanes) {}

  /// Returns the expected disparity. The levels' scores lie `pitch` apart.
  Vec forward(const float* scores) {
    float* const values = exponentials_;
    const float* const weights = spans_.weights.data();
    const float* const last = scores + (std::ssize(spans_.ends) - 1) * pitch_;
    Vec peak = splat(masked_score), sum{}, moment{}, disparity{};
    Index k = 0;
    for (const Index end : spans_.ends) {
      const Vec low = load(scores), rise = load(scores = std::min(scores + pitch_, last)) - low;
      for (; k < end; ++k) {
        const Vec score = multiply_add(splat(weights[k]), rise, low);
        store(values + k * lanes, score);
        peak = larger(peak, score);
      }
    }
    for (float* value = values; value < values + k * lanes; value += lanes, disparity += 1.F) {
      const Vec exponential = exp_of_negative(load(value) - peak);
      store(value, exponential);
      sum += exponential;
      moment = multiply_add(exponential, disparity, moment);
    }
    sum_ = sum;
    return moment / sum;
  }

  /// Replaces the scores by their gradient.
  void backward(float* scores, Vec d_expected) {
    const Vec expected = forward(scores), factor = d_expected / sum_;
    const float *const values = exponentials_, *const weights = spans_.weights.data();
    Vec from_below{}, disparity{};
    Index k = 0;
    for (const Index end : spans_.ends) {
      Vec both{}, above{};
      for (; k < end; ++k, disparity += 1.F) {
        const Vec d_score = load(values + k * lanes) * (disparity - expected);
        both += d_score;
        above = multiply_add(d_score, splat(weights[k]), above);
      }
      store(scores, (from_below + both - above) * factor);
      from_below = above;
      scores += pitch_;
    }
  }

 private:
  const LevelSpans& spans_;
  Index pitch_;
  Scratch exponentials_;
  Vec sum_{};
};

inline constexpr Index pixel_block = odd_pitch(512);

/// Calls `task(softmax, packed scores, n, first pixel, pixels)` for blocks of the [N, levels, pixels] scores.
template <class Task>
void for_each_pixel_block(const View<const float>& scores, const Interpolation& levels, const Task& task) {
  const LevelSpans spans(levels);
  const Index blocks = divide_up(scores.shape[2], pixel_block);
  parallel_for(scores.shape[0] * blocks, [&](Index i) {
    const Index n = i / blocks, first = i % blocks * pixel_block,
                count = std::min(pixel_block, scores.shape[2] - first);
    const Scratch packed(levels.inputs * pixel_block);
    pack(&scores(n, 0, first), levels.inputs, scores.strides[1], count, 1, packed, pixel_block);
    DisparitySoftmax softmax(spans, pixel_block);
    task(softmax, packed, n, first, count);
  });
}

inline void soft_argmin_forward(Isa, const View<const float>& scores, const Interpolation& levels,
                                const View<float>& disparity) {
  for_each_pixel_block(scores, levels, [&](DisparitySoftmax& softmax, float* block, Index n, Index first, Index count) {
    const Scratch expected(pixel_block);
    for (Index i = 0; i < count; i += lanes) store(expected + i, softmax.forward(block + i));
    copy_elements(expected.data(), count, &disparity(n, first));
  });
}

inline void soft_argmin_backward(Isa, const View<const float>& scores, const Interpolation& levels,
                                 const View<const float>& d_disparity, const View<float>& d_scores) {
  for_each_pixel_block(scores, levels, [&](DisparitySoftmax& softmax, float* block, Index n, Index first, Index count) {
    const Scratch d_expected(pixel_block);
    pack(&d_disparity(n, first), 1, 0, count, 1, d_expected, pixel_block);
    for (Index i = 0; i < count; i += lanes) softmax.backward(block + i, load(d_expected + i));
    for (Index d = 0; d < levels.inputs; ++d) copy_elements(block + d * pixel_block, count, &d_scores(n, d, first));
  });
}
