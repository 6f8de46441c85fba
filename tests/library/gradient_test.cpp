// Every op's gradient against finite differences.

#include "support.hpp"

namespace test {
namespace {

using Inputs = const std::vector<Doubles>&;

void check_gradient(const std::string& name, const std::vector<Shape>& shapes,
                    const std::function<Doubles(Inputs)>& op) {
  Random random(5);
  std::vector<Doubles> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.push_back(random.normal<Doubles>(shape));
  CHECK_MESSAGE(gradient_error([&] { return op(inputs); }, inputs) < 1e-6, name);
}

}  // namespace

TEST_CASE("gradients of arithmetic") {
  check_gradient("add", {{2, 1, 3}, {4, 1}}, [](Inputs x) { return x[0] + x[1]; });
  check_gradient("subtract", {{3}, {2, 3}}, [](Inputs x) { return x[0] - x[1]; });
  check_gradient("multiply", {{2, 3}, {}}, [](Inputs x) { return x[0] * x[1]; });
  check_gradient("divide", {{2, 1}, {1, 3}}, [](Inputs x) { return x[0] / (x[1] + 5); });
  check_gradient("numbers", {{4}}, [](Inputs x) { return (1 - x[0]) * 2 + 3 / (7 + x[0]) - (-x[0] - 1) / 4; });
  check_gradient("exp, tanh", {{6}}, [](Inputs x) { return exp(x[0]) + tanh(x[0]); });
  check_gradient("log, sqrt, abs", {{6}}, [](Inputs x) { return log(abs(x[0]) + 1) * sqrt(x[0] + 6); });
  check_gradient("relu", {{9}}, [](Inputs x) { return relu(x[0]); });
  check_gradient("cast", {{3}}, [](Inputs x) { return cast<double>(x[0]); });
}

TEST_CASE("gradients of layout and reductions") {
  check_gradient("permute", {{2, 3, 4}}, [](Inputs x) { return reshape(permute(x[0], {-1, 0, 1}), {8, 3}); });
  check_gradient("slice", {{3, 7}}, [](Inputs x) { return slice(transpose(x[0]), 0, 1, 6, 2); });
  check_gradient("concat", {{2, 3}, {2, 1}}, [](Inputs x) { return concat({x[0], x[1], x[0]}, -1); });
  check_gradient("stack, pad", {{2}, {2}}, [](Inputs x) { return pad(stack(x), 1, 1, 2); });
  check_gradient("pad_with_border", {{2, 3}}, [](Inputs x) { return pad_with_border(x[0], -1, 2, 1); });
  check_gradient("broadcast_to", {{3, 1}}, [](Inputs x) { return broadcast_to(x[0], {2, 3, 4}); });
  check_gradient("sum, mean", {{2, 3, 4}}, [](Inputs x) {
    return sum(x[0], {0, 2}, true) * mean(x[0], {1}, true) + mean(x[0]);
  });
  check_gradient("max, min", {{3, 4}}, [](Inputs x) { return max(x[0], {1}, true) * min(x[0], {0}); });
  check_gradient("softmax", {{2, 4, 3}}, [](Inputs x) { return softmax(x[0], 1); });
  check_gradient("log_softmax", {{2, 4}}, [](Inputs x) { return log_softmax(x[0]); });
  check_gradient("matmul", {{3, 4}, {4, 2}}, [](Inputs x) { return matmul(x[0], x[1]); });
  check_gradient("batched matmul", {{2, 1, 3, 4}, {3, 4, 2}}, [](Inputs x) { return matmul(x[0], x[1]); });
}

TEST_CASE("gradients of convolutions") {
  const auto check_conv = [](const Shape& x, const Shape& w, const ConvOptions& options) {
    check_gradient(join("conv of ", x, " by ", w), {x, w, {w[options.transposed ? -1 : 0]}},
                   [&](Inputs in) { return conv(in[0], in[1], options, in[2]); });
  };
  check_conv({2, 5, 6, 3}, {4, 3, 3, 3}, {.padding = 1});
  check_conv({1, 7, 8, 2}, {3, 2, 3, 2}, {.stride = {2, 3}, .padding = {0, 2}, .dilation = 2});
  check_conv({1, 4, 5, 4, 2}, {2, 3, 3, 3, 2}, {.stride = 2, .padding = 1});
  check_conv({2, 3, 4, 2}, {2, 4, 2, 3},
             {.stride = 3, .dilation = {1, 2}, .transposed = true, .output_padding = {2, 0}});
  check_conv({1, 2, 3, 2, 3}, {3, 3, 3, 3, 2}, {.stride = 2, .padding = 1, .transposed = true, .output_padding = 1});
}

TEST_CASE("gradients of batch norm") {
  const std::vector<Shape> shapes{{2, 3, 4}, {4}, {4}, {2, 3, 4}};
  const Moments<Doubles> running{Doubles::arange(4) / 4, Doubles::arange(4) + 1};
  check_gradient("training", shapes, [](Inputs x) { return batch_norm(x[0], moments(x[0]), x[1], x[2]); });
  check_gradient("fused", shapes, [](Inputs x) { return batch_norm(x[0], moments(x[0]), x[1], x[2], {x[3], true}); });
  check_gradient("rectified", shapes,
                 [](Inputs x) { return batch_norm(x[0], moments(x[0]), x[1], x[2], {.relu = true}); });
  check_gradient("frozen", shapes, [&](Inputs x) { return batch_norm(x[0], running, x[1], x[2], {x[3], true}); });
}

TEST_CASE("gradients of the ops of transformers and flows") {
  check_gradient("linear", {{2, 3, 4}, {5, 4}, {5}, {2, 3, 5}},
                 [](Inputs x) { return linear(x[0], x[1], x[2], x[3]); });
  check_gradient("gelu", {{9}}, [](Inputs x) { return gelu(3 * x[0]); });
  check_gradient("layer norm", {{2, 2, 5}, {5}, {5}}, [](Inputs x) { return layer_norm(x[0], x[1], x[2]); });
  check_gradient("L2 normalisation", {{3, 4}}, [](Inputs x) { return l2_normalize(transpose(x[0])); });
  check_gradient("attention", {{2, 3, 2, 12}}, [](Inputs x) { return attention(x[0], 2, 1) + attention(x[0], 1); });
  check_gradient("max pooling", {{1, 5, 4, 2}}, [](Inputs x) { return max_pool(x[0], 3, 2, 1); });
  check_gradient("resizing", {{1, 5, 2, 2}}, [](Inputs x) { return resize_bilinear(x[0], 3, 4, true); });
  check_gradient("soft-argmax", {{2, 2, 3, 2}, {3}, {2}}, [](Inputs x) { return soft_argmax(x[0], x[1], x[2], 0.5); });
  check_gradient("end-point error", {{1, 2, 3}}, [](Inputs x) {
    return end_point_error(x[0], Doubles::from({1, 2, 3}, {1, 0, 0, 2, 0, -1}));
  });
}

TEST_CASE("a window of equal values passes its gradient once, and an exact or unknown flow has none") {
  const Doubles flat = -Doubles::ones({1, 2, 2, 1}), flow = Doubles::ones({1, 2, 1});
  Tape tape;
  const Doubles loss = sum(max_pool(flat, 3, 2, 1)) + end_point_error(flow, flow) + end_point_error(flow, 0 * flow);
  CHECK(loss.item() == -1);
  const auto gradients = tape.gradients(loss, {flat, flow});
  CHECK(gradients[0].to_vector() == Values{1, 0, 0, 0});
  CHECK(gradients[1].to_vector() == Values{0, 0});
}

TEST_CASE("gradients of the stereo ops") {
  for (const bool corners : {false, true}) {
    check_gradient("upsample", {{2, 3, 4}}, [&](Inputs x) { return upsample(x[0], {2, 7, 3}, corners); });
    check_gradient("soft_argmin", {{2, 3, 2, 2}}, [&](Inputs x) { return soft_argmin(x[0], {12, 8, 5}, corners); });
  }
  for (const Matching matching : {Matching::distance, Matching::correlation}) {
    check_gradient("cost_volume", {{2, 2, 4, 6}, {2, 2, 4, 6}, {2, 2, 4, 2}, {2, 2, 4, 2}}, [&](Inputs x) {
      return cost_volume<Doubles>({x[0], x[1]}, {5, 2, matching}, {x[2], x[3]});
    });
  }
  check_gradient("criss_cross", {{2, 3, 4, 2}, {2, 3, 4, 2}, {2, 3, 4, 3}},
                 [](Inputs x) { return criss_cross_attention(x[0], x[1], x[2]); });
  check_gradient("channel_attention", {{2, 2, 3, 6}}, [](Inputs x) { return channel_attention(x[0] * 0.4, 2); });
  const Doubles truth = Doubles::from({7}, {0.5, 1, 3, 0, 9, NAN, INFINITY});
  check_gradient("masked_smooth_l1", {{7}}, [&](Inputs x) { return masked_smooth_l1(x[0], truth, 9); });
}

}  // namespace test
