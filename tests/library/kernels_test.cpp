// The tuned kernels of every instruction set that this CPU has, against the plain loops in double.

#include "support.hpp"

namespace test {
namespace {

/// The op's result and its gradient for each input.
template <class T, class Op>
std::vector<Tensor<T>> outcome(const std::vector<Floats>& values, const Op& op) {
  std::vector<Tensor<T>> inputs;
  inputs.reserve(values.size());
  for (const Floats& value : values) inputs.push_back(value.clone<T>());
  Tape tape;
  const Tensor<T> y = op(inputs);
  auto results = tape.gradients(y, inputs, Random(9).normal<Tensor<T>>(y.shape()));
  results.push_back(y);
  return results;
}

void for_each_instruction_set(const std::function<void()>& check) {
  for (int set = static_cast<int>(cpu::Kernels::portable); set <= static_cast<int>(cpu::best_kernels()); ++set) {
    cpu::select_kernels(static_cast<cpu::Kernels>(set));
    INFO(std::string(cpu::name(cpu::selected_kernels())));
    check();
  }
}

template <class Op>
void check_kernels(Random& random, const std::vector<Shape>& shapes, const Op& op, double spread = 1) {
  std::vector<Floats> inputs;
  std::string description;
  for (const Shape& shape : shapes) {
    inputs.push_back(random.normal<Floats>(shape, 0, spread));
    description += join(shape);
  }
  INFO(description);
  const Threads threads(static_cast<int>(random.integer(1, 5)));
  const auto expected = outcome<double>(inputs, op);
  for_each_instruction_set([&] {
    const auto got = outcome<float>(inputs, op);
    for (std::size_t i = 0; i < got.size(); ++i) CHECK_MESSAGE(difference(got[i], expected[i]) < 5e-5, "result ", i);
  });
}

/// Often 1, often a whole number of vectors, and often neither.
Index some_channels(Random& random, Index most) {
  if (random.chance(0.15)) return 1;
  return random.chance(0.4) ? 16 * random.integer(1, divide_up(most, 16)) : random.integer(2, most);
}

/// bf16 activations with float weights, against double on the same rounded inputs. The first `narrow` inputs are bf16.
template <class Op>
void check_bf16(Random& random, const std::vector<Shape>& shapes, std::size_t narrow, const Op& op) {
  std::vector<Floats> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.push_back(random.normal<Tensor<bf16>>(shape).as<float>());
  const auto expected = outcome<double>(inputs, [&](const auto& in) { return op(in, in); });
  const auto check = [&] {
    const auto got = outcome<float>(inputs, [&](const auto& in) {
      std::vector<Tensor<bf16>> activations;
      activations.reserve(narrow);
      for (std::size_t i = 0; i < narrow; ++i) activations.push_back(cast<bf16>(in[i]));
      return cast<float>(op(activations, in));
    });
    for (std::size_t i = 0; i < got.size(); ++i)
      CHECK_MESSAGE(difference(got[i], expected[i]) < 0.03, shapes[0], " result ", i);
  };
  for_each_instruction_set(check);
}

void check_conv(Random& random, const Shape& x, const Shape& w, const ConvOptions& options) {
  INFO(join("stride ", options.stride, " padding ", options.padding, " dilation ", options.dilation, " transposed ",
            options.transposed));
  const std::vector<Shape> shapes{x, w, {w[options.transposed ? -1 : 0]}};
  check_kernels(random, shapes, [&](const auto& in) { return conv(in[0], in[1], options, in[2]); });
  if (random.chance(0.5))
    check_bf16(random, shapes, 1,
               [&](const auto& in, const auto& wide) { return conv(in[0], wide[1], options, wide[2]); });
}

}  // namespace

TEST_CASE("kernels: convolutions of any geometry") {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const bool transposed = random.chance(0.35);
    const Index in = some_channels(random, 20), out = some_channels(random, 35);
    Shape x{random.integer(1, 2)}, w{transposed ? in : out};
    ConvOptions options{{}, {}, {}, transposed, {}};
    for (Index axes = random.integer(2, 3); axes > 0; --axes) {
      const Index kernel = random.integer(1, 4), stride = random.integer(1, 3), dilation = random.integer(1, 3);
      const Index reach = dilation * (kernel - 1) + 1, padding = random.integer(0, transposed ? (reach - 1) / 2 : 3);
      x.push_back(random.integer(0, 4) + (transposed ? 1 : std::max<Index>(1, reach - 2 * padding)));
      w.push_back(kernel);
      options.stride.push_back(stride);
      options.padding.push_back(padding);
      options.dilation.push_back(dilation);
      options.output_padding.push_back(transposed ? random.integer(0, stride - 1) : 0);
    }
    x.push_back(in);
    w.push_back(transposed ? out : in);
    check_conv(random, x, w, options);
  }
}

TEST_CASE("kernels: convolutions from many channels to a few, and back") {
  Random random(11);
  for (int trial = 0; trial < 40; ++trial) {
    const Index many = random.integer(16, 34), few = random.integer(1, 3), kernel = random.integer(2, 3);
    const Index in = trial % 2 == 0 ? many : few, out = many + few - in, dilation = random.integer(1, 2);
    const Shape x = trial % 4 < 2 ? Shape{1, random.integer(5, 15), random.integer(5, 15), 6, in}
                                  : Shape{2, random.integer(5, 30), random.integer(40, 70), in};
    const Shape w = x.rank() == 5 ? Shape{out, kernel, kernel, kernel, in} : Shape{out, kernel, 3, in};
    check_conv(random, x, w, {random.chance(0.6) ? 1 : random.integer(2, 3), random.integer(0, 3), dilation});
  }
}

TEST_CASE("kernels: batch norm, with and without its sum and ReLU") {
  Random random(12);
  for (int trial = 0; trial < 24; ++trial) {
    const Shape x{random.integer(1, 2), random.integer(8, trial < 4 ? 5000 : 90), some_channels(random, 48)};
    const bool adds = trial % 2 == 0, relu = trial % 4 < 2;
    const auto norm = [&](const auto& in, const auto& wide) {
      using X = std::decay_t<decltype(in[0])>;
      return batch_norm(in[0], moments(in[0]), wide[2], wide[3], {adds ? in[1] : X(), relu});
    };
    check_kernels(random, {x, x, {x[2]}, {x[2]}}, [&](const auto& in) { return norm(in, in); });
    check_bf16(random, {x, x, {x[2]}, {x[2]}}, 2, norm);
  }
}

TEST_CASE("kernels: moments lose no digits to a large mean or to an odd first pixel") {
  const Floats x = Random(13).normal<Floats>({20'000, 16}, 1000, 0.5);
  x(0, 0) = 0;
  const auto got = moments(x);
  const Doubles exact = x.as<double>(), deviation = exact - mean(exact, {0});
  CHECK(difference(got.mean, mean(exact, {0})) < 1e-6);
  CHECK(difference(got.variance / mean(deviation * deviation, {0}).as<float>(), Floats::ones({16})) < 1e-4);
}

TEST_CASE("kernels: three-tap convolutions that are large enough for Winograd") {
  Random random(2);
  for (int trial = 0; trial < 60; ++trial) {
    const bool volume = trial % 2 == 0, strided = trial % 3 != 0, transposed = trial % 3 == 2 || random.chance(0.1);
    const Index in = strided ? random.integer(30, 34) : some_channels(random, 24),
                out = strided ? random.integer(31, 40) : some_channels(random, 24);
    const Index dilation = strided ? 1 : random.integer(1, 2),
                padding = random.chance(0.8) ? dilation : random.integer(0, 2);
    const Index scale = strided && !transposed ? 2 : 1,
                depth = (random.chance(0.5) ? 2 : 4) * scale * dilation + 2 * dilation * Index{padding < dilation};
    const Index height = random.integer(volume ? 7 : 15, volume ? 8 : 25) * scale,
                width = random.integer(20, 30) * scale - trial % 4 / 2;
    const Shape x =
        volume ? Shape{1, depth + Index{transposed && padding == 2}, height, width, in} : Shape{2, height, width, in};
    const Shape w = volume ? Shape{0, 3, 3, 3, 0} : Shape{0, 3, 3, 0};
    check_conv(random, x, w.with(0, transposed ? in : out).with(-1, transposed ? out : in),
               {strided ? 2 : 1, padding, dilation, transposed, strided && transposed ? random.integer(0, 1) : 0});
  }
  check_conv(random, {1, 130, 132, 3}, {5, 3, 3, 3}, {.padding = 1});        // Tasks of many blocks.
  check_conv(random, {1, 4, 8, 12, 40}, {72, 3, 3, 3, 40}, {.padding = 1});  // Few tiles, many weights.
  check_conv(random, {2, 30, 41, 32}, {19, 1, 1, 32}, {});
}

TEST_CASE("kernels: every Winograd scheme equals the plain filter") {
  const auto check = [](const auto& scheme, const auto& tap_at) {
    for (const auto [output, input, tap] : indices<3>({scheme.result.rows, scheme.image.columns, 3})) {
      double sum = 0;
      for (int point = 0; point < scheme.image.rows; ++point) {
        const int weight = std::min(point, scheme.filter.rows - 1);
        sum += scheme.result.at[output][point] * scheme.image.at[point][input] * scheme.filter.at[weight][tap];
      }
      CHECK(sum == doctest::Approx(tap == tap_at(output, input)).epsilon(1e-12));
    }
  };
  const auto sliding = [](Index output, Index input) { return input - output; };
  const auto halving = [](Index output, Index input) { return input - 2 * output; };
  const auto doubling = [](Index output, Index input) { return output + 1 - 2 * input; };
  check(cpu::schemes::sliding_2, sliding);
  check(cpu::schemes::sliding_4, sliding);
  check(cpu::schemes::halving_2, halving);
  check(cpu::schemes::halving_4, halving);
  check(cpu::schemes::doubling_2, doubling);
  check(cpu::schemes::doubling_4, doubling);
}

TEST_CASE("kernels: bf16 convolutions that are wide enough for integer products") {
  Random random(8);
  const auto check = [&](const Shape& x, const Shape& w, const ConvOptions& options) {
    check_bf16(random, {x, w}, 1, [&](const auto& in, const auto& wide) { return conv(in[0], wide[1], options); });
  };
  check({2, 19, 30, 64}, {37, 3, 3, 64}, {.padding = 1});
  check({1, 4, 8, 28, 96}, {32, 3, 3, 3, 96}, {.padding = 1});
  check({1, 8, 16, 56, 32}, {64, 3, 3, 3, 32}, {.stride = 2, .padding = 1});

  // Equal values line up perfectly, which is as near to overflow as integer sums get.
  const Floats w = Floats::ones({64, 3, 3, 64});
  for_each_instruction_set([&] {
    for (const float value : {0.F, 0x1p-40F, 0x1p40F}) {
      const auto x = Tensor<bf16>::full({1, 18, 34, 64}, value);
      CHECK(difference(conv(x, w), Floats::full({1, 16, 32, 64}, 576 * value), 1e-30) < 0.005);
      x(0, 2, 2, 5) = NAN;
      CHECK(std::isnan(float{conv(x, w)(0, 1, 1, 0)}));
    }
  });
}

TEST_CASE("kernels: the other ops in bf16") {
  Random random(9);
  const Shape features{1, 2, 19, 27}, extra = features.with(3, 9);
  for (const Matching matching : {Matching::distance, Matching::correlation}) {
    check_bf16(random, {features, features, extra, extra}, 4, [&](const auto& in, const auto&) {
      return cost_volume(Stereo{in[0], in[1]}, {12, 9, matching}, {in[2], in[3]});
    });
  }
  check_bf16(random, {{3000, 5}, {3000, 5}, {5}, {5}}, 2, [](const auto& in, const auto& wide) {
    return batch_norm(in[0], moments(in[0]), wide[2], wide[3], {.add = in[1]});
  });
  check_bf16(random, {{3000, 5}, {5}}, 2, [](const auto& in, const auto&) { return tanh(relu(in[0]) * in[1] + 1); });
}

TEST_CASE("kernels: the fused epilogue") {
  Random random(3);
  for (const nn::ConvSettings& settings :
       std::vector<nn::ConvSettings>{{},
                                     {.kernel = 1},
                                     {.stride = 2},
                                     {.stride = 2, .transposed = true},
                                     {.kernel = 1, .stride = 2, .transposed = true}}) {
    const nn::ConvNorm3d<Floats> layer(32, 37, settings);
    for (const auto& entry : layer.norm.state()) entry.tensor.assign(random.uniform<Floats>({37}, 0.5, 2));
    const auto x = random.normal<Floats>({1, 4, 7, 30, 32}), add = random.normal<Floats>(layer.conv(x).shape());
    cpu::select_kernels(cpu::Kernels::plain);
    const Floats expected = relu(layer.norm(layer.conv(x)) + add);
    for_each_instruction_set([&] {
      CHECK(difference(layer(x, {add, true}), expected) < 5e-5);
      CHECK(difference(layer(x, {add.clone(), true}), expected) < 5e-5);
    });
  }
}

TEST_CASE("kernels: a filter that outweighs its tiles is shared out by channels, with its epilogue") {
  Random random(14);
  const Threads threads(2);
  const nn::ConvNorm2d<Floats> layer(48, 133);
  for (const auto& entry : layer.norm.state()) entry.tensor.assign(random.uniform<Floats>({133}, 0.5, 2));
  const auto x = random.normal<Floats>({2, 15, 16, 48}), add = random.normal<Floats>({2, 15, 16, 133});
  cpu::select_kernels(cpu::Kernels::plain);
  const Floats expected = relu(layer.norm(layer.conv(x)) + add);
  for_each_instruction_set([&] { CHECK(difference(layer(x, {add.clone(), true}), expected) < 5e-5); });
  check_conv(random, {1, 32, 32, 66}, {20, 3, 3, 66}, {.padding = 1});
  check_bf16(random, {{2, 15, 16, 64}, {128, 3, 3, 64}}, 1,
             [](const auto& in, const auto& wide) { return conv(in[0], wide[1], {.padding = 1}); });
}

TEST_CASE("kernels: a 1x1 convolution into one channel") {
  Random random(15);
  for (const Shape& x : {Shape{1, 1, 1, 16}, Shape{2, 3, 7, 48}, Shape{1, 61, 71, 16}}) {
    const std::vector<Shape> shapes{x, {1, 1, 1, x[3]}, {1}};
    check_kernels(random, shapes, [](const auto& in) { return conv(in[0], in[1], {}, in[2]); });
    check_bf16(random, shapes, 1, [](const auto& in, const auto& wide) { return conv(in[0], wide[1], {}, wide[2]); });
  }
}

TEST_CASE("kernels: tanh keeps its digits from the tiny to the huge") {
  for (float x = 1e-20F; x<1e30F; x *= x> 0.1F && x < 10 ? 1.01F : 7) {
    const Floats both = tanh(Floats::from({2}, {x, -x}));
    CHECK(std::abs(both(0) / std::tanh(double{x}) - 1) < 3e-7);
    CHECK(std::abs(both(1) / std::tanh(double{x}) + 1) < 3e-7);
  }
  CHECK(std::isnan(tanh(Floats::full({1}, NAN))(0)));
}

TEST_CASE("kernels: matrix products") {
  Random random(4);
  for (int trial = 0; trial < 40; ++trial) {
    const auto size = [&] { return some_channels(random, random.chance(0.2) ? 300 : 40); };
    const Index rows = size(), depth = size(), columns = size();
    check_kernels(random, {{random.integer(1, 2), rows, depth}, {depth, columns}},
                  [](const auto& in) { return matmul(in[0], in[1]); });
  }
  check_kernels(random, {{1, 200, 270}, {270, 140}}, [](const auto& in) { return matmul(in[0], in[1]); });
}

TEST_CASE("kernels: linear layers that take several blocks, bands and pieces") {
  Random random(21);
  for (const Shape& s : {Shape{3, 5, 7}, {1, 128, 128}, {31, 1040, 16}, {801, 16, 1072}, {67, 144, 560}}) {
    const std::vector<Shape> shapes{{s[0], s[1]}, {s[0], s[2]}, {s[2], s[1]}, {s[2]}};
    check_kernels(random, shapes, [](const auto& in) { return linear(in[0], in[2], in[3], in[1]); });
    check_bf16(random, shapes, 2,
               [](const auto& in, const auto& wide) { return linear(in[0], wide[2], wide[3], in[1]); });
  }
}

TEST_CASE("kernels: GELU, layer norm, L2 normalisation and attention") {
  Random random(22);
  const auto check_both = [&](const std::vector<Shape>& shapes, const auto& op) {
    check_kernels(
        random, shapes, [&](const auto& in) { return op(in[0], in); }, 2);
    check_bf16(random, shapes, 1, [&](const auto& in, const auto& wide) { return op(in[0], wide); });
  };
  for (int trial = 0; trial < 12; ++trial) {
    const Shape shape{trial == 0 ? 3000 : random.integer(1, 9), 2 + some_channels(random, 50) + (trial == 0 ? 30 : 0)};
    check_both({shape, {shape[1]}, {shape[1]}}, [](const auto& x, const auto& wide) {
      return gelu(x) + layer_norm(x, wide[1], wide[2]) + l2_normalize(x);
    });
    const Index heads = random.integer(1, 3), length = random.integer(1, trial % 2 == 0 ? 9 : 70);
    check_both({{2, length, random.integer(1, 3), 3 * heads * some_channels(random, 20)}},
               [=](const auto& x, const auto&) { return attention(x, heads, 1); });
  }
}

TEST_CASE("kernels: softmax along an inner axis") {
  Random random(23);
  for (const Shape& shape : {Shape{700, 9, 16}, {2, 48, 531}, {1, 1, 9}}) {
    check_kernels(
        random, {shape}, [](const auto& in) { return softmax(in[0], 1); }, 20);
  }
  const Floats x = Floats::zeros({3, 16});
  x(1, 2) = NAN;
  x(0, 3) = -INFINITY;
  for_each_instruction_set([&] {
    CHECK(!is_finite(softmax(x, 0)(0, 2)));
    CHECK(softmax(x, 0)(0, 3) == 0);
  });
}

TEST_CASE("kernels: the cost volume") {
  Random random(5);
  for (int trial = 0; trial < 40; ++trial) {
    const VolumeOptions options{random.integer(1, 12), some_channels(random, 41),
                                trial % 2 == 0 ? Matching::distance : Matching::correlation};
    const Shape features{random.integer(1, 2), random.integer(1, 3), random.integer(1, 20),
                         options.groups * random.integer(1, 9)};
    const Shape extra = features.with(3, random.integer(0, 18));
    check_kernels(random, {features, features, extra, extra}, [&]<class Tensor>(const std::vector<Tensor>& in) {
      return cost_volume<Tensor>({in[0], in[trial % 8 == 0 ? 0 : 1]}, options,
                                 {in[2], in[3]});  // Some with zero distances.
    });
  }
}

TEST_CASE("kernels: criss-cross attention") {
  Random random(6);
  for (int trial = 0; trial < 30; ++trial) {
    const Shape queries{random.integer(1, 2), some_channels(random, 15), some_channels(random, 30),
                        random.integer(1, trial % 5 == 0 ? 18 : 5)};
    check_kernels(
        random, {queries, queries, queries.with(3, some_channels(random, 34))},
        [](const auto& in) { return criss_cross_attention(in[0], in[1], in[2]); }, trial % 3 == 0 ? 3 : 1);
  }
}

TEST_CASE("kernels: soft-argmin") {
  Random random(7);
  for (int trial = 0; trial < 30; ++trial) {
    const Shape scores{random.integer(1, 2), random.integer(1, 12), random.integer(1, 7), random.integer(1, 9)};
    const Index scale = random.integer(1, 4);
    check_kernels(
        random, {scores},
        [&](const auto& in) {
          return soft_argmin(in[0], {4 * scores[1], scale * scores[2], scale * scores[3]}, trial % 2 == 0);
        },
        trial % 3 == 0 ? 20 : 2);
  }
}

TEST_CASE("kernels: a NaN comes through") {
  const Floats x = Floats::ones({1, 2, 2, 16});
  x(0, 1, 1, 3) = NAN;
  for_each_instruction_set([&] {
    CHECK(std::isnan(sum(nn::ConvNorm2d<Floats>(16, 16)(x, {.relu = true})).item()));
    CHECK(std::isnan(sum(soft_argmin(x, {8, 2, 16})).item()));
    CHECK(std::isnan(sum(criss_cross_attention(x, x, Floats::ones(x.shape()))).item()));
  });
}

TEST_CASE("kernels: a bf16 convolution is as exact whatever unit each channel is measured in") {
  Random random(21);
  const Floats units = exp(random.uniform<Floats>({64}, -5, 5));
  const auto x = (random.normal<Floats>({2, 24, 24, 64}) * units).as<bf16>();
  const Floats w = random.normal<Floats>({64, 3, 3, 64}) / units, w_transposed = permute(w, {3, 1, 2, 0});
  for (const bool transposed : {false, true}) {
    const ConvOptions options{.padding = 1, .transposed = transposed};
    const Floats& weights = transposed ? w_transposed : w;
    const Doubles expected = conv(x.as<double>(), weights.as<double>(), options);
    for_each_instruction_set([&] { CHECK(difference(conv(x, weights, options).as<float>(), expected) < 0.01); });
  }
}

}  // namespace test
