// The one list of op cases. Each runs forward and backward on the device, and in `double` on the CPU's plain loops.

#include "gpu.hpp"

namespace test {
namespace {

template <class T>
bool agrees(const Doubles& got, const Doubles& expected) {
  if (got.shape() != expected.shape()) return false;
  return std::is_same_v<T, bf16> ? distance(got, expected) < 0.02 : difference(got, expected) < 2e-5;
}

/// `op` takes a vector of `Wide` tensors of these shapes. Their values are exact in bf16, and no gradient is trivial.
template <class T = float, class Op>
void check_op(const std::string& name, const std::vector<Shape>& shapes, Op op, double low = -1, double high = 1) {
  INFO(name, std::is_same_v<T, bf16> ? " in bf16" : " in fp32", " on ", join(shapes[0]));
  Random random(shapes[0].count());
  const auto exact = [&](const Shape& shape) { return random.uniform<Tensor<bf16>>(shape, low, high); };
  std::vector<Doubles> on_cpu;
  std::vector<OnGpu> on_gpu;
  for (const Shape& shape : shapes) {
    on_cpu.push_back(exact(shape).template clone<double>());
    on_gpu.push_back(on_cpu.back().clone<float>().to(Cuda{}));
  }
  const auto run = [&](const auto& inputs, auto stored) {
    using Element = typename std::decay_t<decltype(inputs)>::value_type::Element;
    Tape tape;
    const auto y = cast<Element>(op(inputs, [](const auto& x) { return cast<decltype(stored)>(x); }));
    const auto dy = Random(1).uniform<Tensor<bf16>>(y.shape(), -0.5, 1).template clone<Element>().to(y.device);
    std::vector<Doubles> results{fetched(y)};
    for (const auto& gradient : tape.gradients(y, inputs, dy)) results.push_back(fetched(gradient));
    return results;
  };
  const auto expected = run(on_cpu, double{}), got = run(on_gpu, T{});
  for (std::size_t i = 0; i < got.size(); ++i) {
    CHECK_MESSAGE(agrees<T>(got[i], expected[i]), "result ", i, " is off by ", difference(got[i], expected[i]));
  }
}

/// `narrow(x)` gives an input in the type of the activations.
#define OP(...) [=](const auto& x, [[maybe_unused]] auto narrow) { return __VA_ARGS__; }

template <class Op>
void check_both(const std::string& name, const std::vector<Shape>& shapes, Op op, double low = -1, double high = 1) {
  check_op<float>(name, shapes, op, low, high);
  check_op<bf16>(name, shapes, op, low, high);
}

}  // namespace

TEST_CASE("cuda: functions of elements, with broadcasting and strides") {
  for (const auto& shapes : std::vector<std::vector<Shape>>{
           {{3, 1, 5}, {4, 1}}, {{2100}, {}}, {{3, 2, 8}, {2, 1}}, {{3, 8}, {8}}, {{0, 3}, {3}}, {{}, {}}}) {
    check_both("arithmetic", shapes, OP((narrow(x[0]) + narrow(x[1])) * narrow(x[0]) / narrow(x[1]) - 9 * narrow(x[1])),
               1, 2);
  }
  check_both("functions", {{7, 9}}, OP(exp(narrow(x[0])) + log(narrow(x[0])) + sqrt(narrow(x[0]))), 0.5, 2);
  check_both("kinks", {{7, 9}}, OP(abs(narrow(x[0])) + relu(narrow(x[0])) + tanh(narrow(x[0]))));
  check_both("layout", {{3, 4, 6}, {6, 3, 1}},
             OP(pad(concat({slice(permute(narrow(x[0]), {2, 0, 1}), 2, 1, 4, 2), narrow(x[1])}, 2), 1, 1, 2)));
  check_op("normalize", {{2, 3, 5, 3}}, OP(imagenet::normalize(x[0])));
}

TEST_CASE("cuda: reductions") {
  for (const auto& sum_case : std::vector<std::array<Shape, 2>>{{{{1}, {0}}},
                                                                {{{20000}, {0}}},
                                                                {{{700, 3}, {0}}},
                                                                {{{300, 70}, {0}}},
                                                                {{{300, 7}, {1}}},
                                                                {{{3, 300}, {1}}},
                                                                {{{5, 6, 7, 8}, {0, 2}}},
                                                                {{{5, 6, 7, 8}, {1, 3}}},
                                                                {{{4, 1, 70}, {1}}}}) {
    const Shape axes = sum_case[1];
    check_op("sum and max", {sum_case[0]}, OP(sum(x[0], axes) + max(x[0], axes)));
  }
  check_op("empty sum", {{0, 3}}, OP(sum(x[0], {0})));
  check_op("softmax", {{3, 20, 5}}, OP(softmax(x[0], 1) + log_softmax(x[0])), -30, 30);
  const Doubles truth = Random(0).uniform<Tensor<bf16>>({2, 9, 11}, -1, 6).clone<double>();
  check_op("smooth L1", {truth.shape()},
           OP(masked_smooth_l1(x[0], truth.clone<std::decay_t<decltype(x[0].item())>>().to(x[0].device), 5)), 0, 5);
}

TEST_CASE("cuda: matrix products") {
  for (const auto& shapes : std::vector<std::vector<Shape>>{{{5, 7}, {7, 3}},
                                                            {{2, 1, 7}, {7, 1}},
                                                            {{3, 4, 1}, {3, 1, 5}},
                                                            {{2, 1, 3, 4}, {3, 4, 2}},
                                                            {{2, 32, 600}, {2, 600, 32}},
                                                            {{3, 257}, {2, 257, 5}},
                                                            {{2, 0}, {0, 2}}}) {
    check_op("matmul", shapes, OP(matmul(x[0], x[1])));
  }
  check_op("strided matmul", {{2, 8, 6}, {2, 9, 10}},
           OP(matmul(slice(transpose(x[0]), 1, 1, 5), slice(slice(x[1], 1, 1, 9), 2, 0, 10, 3))));
  check_op("channel attention", {{2, 15, 21, 8}}, OP(channel_attention(x[0], 2)), -0.2, 0.2);
}

TEST_CASE("cuda: convolutions") {
  Random random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const int axes = 2 + trial % 2;
    const Index in = trial % 5 == 0 ? 8 : random.integer(1, 4), out = trial % 3 == 0 ? 8 : random.integer(1, 4);
    const PerAxis none(std::initializer_list<Index>{});
    ConvOptions options{none, none, none, trial % 4 >= 2, none};
    Shape image{random.integer(1, 2)}, filter{options.transposed ? in : out};
    for (int axis = 0; axis < axes; ++axis) {
      const Index taps = random.integer(1, 3), stride = random.integer(1, 2), dilation = random.integer(1, 2);
      filter.push_back(taps);
      image.push_back(dilation * (taps - 1) + random.integer(1, 3));
      options.stride.push_back(stride);
      options.dilation.push_back(dilation);
      options.padding.push_back(random.integer(0, dilation * (taps - 1) / 2));
      options.output_padding.push_back(options.transposed ? random.integer(0, std::max(stride, dilation) - 1) : 0);
    }
    image.push_back(in);
    filter.push_back(options.transposed ? out : in);
    check_both(join("conv ", trial), {image, filter, {out}}, OP(conv(narrow(x[0]), x[1], options, x[2])));
  }
  check_both("conv to one channel", {{2, 3, 4, 5, 8}, {1, 3, 3, 3, 8}, {1}},
             OP(conv(narrow(x[0]), x[1], {.padding = {1, 0, 2}, .dilation = {1, 1, 2}}, x[2])));
  check_both("transposed conv from one channel", {{1, 3, 4, 1}, {1, 2, 3, 5}, {5}},
             OP(conv(narrow(x[0]), x[1], {.dilation = 2, .transposed = true, .output_padding = 1}, x[2])));
  check_op("conv of several tiles and parts", {{1, 20, 15, 34}, {33, 1, 2, 34}}, OP(conv(x[0], x[1])));
  check_op("wide conv", {{1, 2, 3, 72}, {64, 1, 2, 72}}, OP(conv(x[0], x[1])));
  check_both("unaligned conv", {{2, 3, 3, 3}, {2, 3, 3, 3}, {3}},
             OP(conv(slice(narrow(x[0]), 0, 1, 2), x[1], {.padding = 1}, slice(x[2], 0, 1, 3))));
}

TEST_CASE("cuda: batch norm") {
  for (const Shape& shape : {Shape{2, 30, 20, 32}, {50, 3}, {40, 24}, {9, 259}}) {
    const Shape channels{shape[-1]};
    const auto normalized = [](const auto& x, const auto& scale, const auto& shift, const decltype(x) add) {
      return batch_norm(x, moments(x), scale, shift, {add, true});
    };
    check_both("batch norm", {shape, channels, channels}, OP(normalized(narrow(x[0]), x[1], x[2], {})));
    check_both("batch norm with a sum", {shape, channels, channels, shape},
               OP(normalized(narrow(x[0]), x[1], x[2], narrow(x[3]))));
  }
}

TEST_CASE("cuda: cost volume") {
  struct Case {
    Shape features;
    Index levels, groups, extras;
  };
  for (const Case& c : {Case{{2, 3, 15, 32}, 14, 4, 3}, {{1, 2, 5, 6}, 9, 2, 0}, {{1, 1, 1, 32}, 1, 2, 1}}) {
    for (const Matching matching : {Matching::distance, Matching::correlation}) {
      const Shape extra = c.features.with(3, c.extras);
      check_both("cost volume", {c.features, c.features, extra, extra},
                 OP(cost_volume(Stereo{narrow(x[0]), narrow(x[1])}, {c.levels, c.groups, matching},
                                {narrow(x[2]), narrow(x[3])})));
    }
  }
}

TEST_CASE("cuda: criss-cross attention") {
  for (const auto& [query, values] :
       {std::pair{Shape{2, 3, 70, 4}, 32}, {{1, 66, 2, 1}, 35}, {{1, 1, 1, 2}, 1}, {{1, 4, 5, 9}, 3}}) {
    check_op("criss-cross", {query, query, query.with(3, values)}, OP(criss_cross_attention(x[0], x[1], x[2])), -2, 2);
  }
  const OnGpu wide = OnGpu::zeros({1, 2, 2, 33});
  check_error([&] { criss_cross_attention(wide, wide, wide); }, {"at most 32"});
}

TEST_CASE("cuda: a transformer's ops") {
  check_both("linear", {{2, 5, 8}, {6, 8}, {6}, {2, 5, 6}}, OP(linear(narrow(x[0]), x[1], x[2], narrow(x[3]))));
  check_both("gelu", {{7, 12}}, OP(gelu(narrow(x[0]))), -6, 6);
  for (const Shape& shape : {Shape{2, 3, 300}, {70, 5}}) {
    check_both("layer norm", {shape, {shape[-1]}, {shape[-1]}}, OP(layer_norm(narrow(x[0]), x[1], x[2])));
    check_both("L2 normalisation", {shape}, OP(l2_normalize(narrow(x[0]))));
  }
  check_both("attention in long sequences", {{2, 41, 3 * 2 * 5}}, OP(attention(narrow(x[0]), 2)), -2, 2);
  check_both("attention in short ones", {{2, 3, 7, 3 * 64}}, OP(attention(narrow(x[0]), 1, 1)));
  check_error([] { attention(OnGpu::zeros({2, 3 * 65}), 1); }, {"at most 64"});
}

TEST_CASE("cuda: pooling, resizing and flows") {
  check_both("max pooling", {{2, 7, 6, 5}}, OP(max_pool(narrow(x[0]), 3, 2, 1)));
  check_both("max and mean", {{3, 40, 5}}, OP(max(narrow(x[0]), {1}) + mean(narrow(x[0]), {1})));
  check_both("resizing", {{1, 7, 4, 3}}, OP(resize_bilinear(narrow(x[0]), 3, 6, true)));
  check_both("soft-argmax", {{2, 3, 4, 5}, {4}, {3}}, OP(soft_argmax(narrow(x[0]), x[1], x[2], 0.5)));
  check_both("end-point error", {{1, 2, 3}},
             OP(end_point_error(narrow(x[0]), x[0].from({1, 2, 3}, {1, 0, 0, 2, 0, -1}))));
}

TEST_CASE("cuda: upsampling and soft-argmin") {
  for (const bool corners : {false, true}) {
    for (const auto& sizes : std::vector<std::array<Shape, 2>>{
             {{{2, 4, 3, 5}, {16, 12, 20}}}, {{{1, 1, 1, 2}, {5, 1, 7}}}, {{{1, 9, 6, 4}, {2, 4, 4}}}}) {
      const Shape full = sizes[1], large{sizes[0][0], full[0], full[1], full[2]};
      check_op("upsample", {sizes[0]}, OP(upsample(x[0], large, corners)));
      check_op("soft-argmin", {sizes[0]}, OP(soft_argmin(x[0], full, corners)), -5, 5);
    }
  }
  check_op("peak", {{2, 9, 3, 4}}, OP(peak_expectation(x[0]).level * peak_expectation(x[0]).mass), -3, 3);
  const OnGpu sharp = OnGpu::from({1, 3, 1, 1}, {-4000, 4000, -4000});
  CHECK(soft_argmin(sharp, {12, 1, 1}).item() == doctest::Approx(5.5));
}

#undef OP

}  // namespace test
