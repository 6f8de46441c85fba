// The ops' values, against figures worked out from their definitions.

#include "support.hpp"

namespace test {

TEST_CASE("arithmetic, reductions and products") {
  const Doubles x = Doubles::from({2, 2}, {1, 2, 3, 4}), row = Doubles::from({2}, {10, 20});
  CHECK((row - x).to_vector() == Values{9, 18, 7, 16});
  CHECK((12 / x - 1).to_vector() == Values{11, 5, 3, 2});
  CHECK(mean(x, {-1}).to_vector() == Values{1.5, 3.5});
  CHECK(max(x, {0}, true).shape() == Shape{1, 2});
  CHECK(min(x).item() == 1);
  CHECK(std::isnan(max(Doubles::from({3}, {1, NAN, 2})).item()));
  CHECK(matmul(x, transpose(x)).to_vector() == Values{5, 11, 11, 25});
  CHECK(pad(x, 0, 1, 0).to_vector() == Values{0, 0, 1, 2, 3, 4});
  CHECK(pad_with_border(x, 1, 1, 2).to_vector() == Values{1, 1, 2, 2, 2, 3, 3, 4, 4, 4});
  CHECK(relu(x - 2.5).to_vector() == Values{0, 0, 0.5, 1.5});
}

TEST_CASE("softmax survives large scores") {
  const Doubles x = Doubles::from({3}, {1000, 1000 + std::log(3), -1000});
  CHECK(difference(softmax(x), Doubles::from({3}, {0.25, 0.75, 0})) < 1e-12);
  CHECK(log_softmax(x)(2) == doctest::Approx(-2000 - std::log(4)));
}

TEST_CASE("convolution slides without flipping, and its transpose spreads") {
  const Doubles x = Doubles::from({1, 1, 5, 1}, {1, 2, 3, 4, 5}), w = Doubles::from({1, 1, 2, 1}, {1, 10});
  CHECK(conv(x, w, {}, Doubles::full({1}, 100)).to_vector() == Values{121, 132, 143, 154});
  CHECK(conv(x, w, {.stride = 2, .padding = {0, 1}}).to_vector() == Values{10, 32, 54});
  CHECK(conv(x, w, {.dilation = 3}).to_vector() == Values{41, 52});
  CHECK(conv(slice(x, 2, 0, 2), w, {.stride = 3, .transposed = true, .output_padding = {0, 1}}).to_vector() ==
        Values{1, 10, 0, 2, 20, 0});
}

TEST_CASE("upsampling under both conventions") {
  const Doubles x = Doubles::from({2}, {0, 12});
  CHECK(upsample(x, {4}).to_vector() == Values{0, 3, 9, 12});
  CHECK(difference(upsample(x, {4}, true), Doubles::from({4}, {0, 4, 8, 12})) < 1e-15);
}

TEST_CASE("soft-argmin is upsampling, softmax and expectation") {
  const auto scores = Random(1).normal<Doubles>({2, 3, 2, 4}, 0, 4);
  const Doubles p = softmax(upsample(scores, {2, 12, 8, 16}), 1);
  CHECK(difference(soft_argmin(scores, {12, 8, 16}), sum(p * reshape(Doubles::arange(12), {12, 1, 1}), {1})) < 1e-12);
}

TEST_CASE("the cost volume is zero left of the match, and so is the gradient of a zero distance") {
  const Doubles left = Doubles::from({1, 1, 2, 2}, {1, 2, 4, 6}), right = Doubles::from({1, 1, 2, 2}, {1, 2, 4, 7});
  const Stereo<Doubles> extra{Doubles::from({1, 1, 2, 1}, {7, 8}), Doubles::from({1, 1, 2, 1}, {9, 10})};
  CHECK(cost_volume<Doubles>({left, right}, {.levels = 2}, extra).to_vector() ==
        Values{0, 7, 9, 1, 8, 10, 0, 0, 0, 5, 8, 9});
  CHECK(cost_volume<Doubles>({left, right}, {2, 1, Matching::correlation}).to_vector() == Values{2.5, 29, 0, 8});
  Tape tape;
  CHECK(tape.gradients(sum(cost_volume<Doubles>({left, right}, {})), {left})[0].to_vector() == Values{0, 0, 0, -1});
}

TEST_CASE("criss-cross attention counts each place of the row and column once") {
  const Doubles zeros = Doubles::zeros({1, 2, 2, 1}), values = Doubles::from({1, 2, 2, 1}, {3, 30, 300, 3000});
  CHECK(difference(criss_cross_attention(zeros, zeros, values), Doubles::from({1, 2, 2, 1}, {111, 1011, 1101, 1110})) <
        1e-12);
}

TEST_CASE("channel attention treats each head apart") {
  const auto x = Random(2).normal<Doubles>({1, 5, 6}, 0, 0.5);
  const Doubles head = transpose(slice(x, 2, 3, 6));
  CHECK(difference(slice(channel_attention(x, 2), 2, 3, 6),
                   transpose(matmul(softmax(matmul(head, transpose(head))), head))) < 1e-12);
}

TEST_CASE("the masked loss counts only truth within the range") {
  const Doubles truth = Doubles::from({6}, {1, 4, 0, 8, NAN, INFINITY}), estimate = Doubles::full({6}, 1.5);
  CHECK(masked_smooth_l1(estimate, truth, 8).item() == (0.125 + 2) / 2);
  Tape tape;
  const Doubles none = masked_smooth_l1(estimate, truth, 0.5);
  CHECK(none.item() == 0);
  CHECK(tape.gradients(none, {estimate})[0].to_vector() == Values(6, 0));
}

TEST_CASE("a shape error names the op and the shapes") {
  const Doubles a = Doubles::ones({2, 3}), b = Doubles::ones({4, 5}), image = Doubles::ones({1, 4, 4, 3});
  check_error([&] { a + b; }, {"add", "[2, 3]", "[4, 5]"});
  check_error([&] { a / b; }, {"divide", "[2, 3]", "[4, 5]"});
  check_error([&] { a* Doubles(); }, {"multiply", "undefined"});
  check_error([&] { matmul(a, b); }, {"matmul", "[2, 3]", "[4, 5]"});
  check_error([&] { concat({a, b}, 0); }, {"concat", "[2, 3]", "[4, 5]"});
  check_error([&] { reshape(a, {4, -1}); }, {"reshape", "[2, 3]", "[4, -1]"});
  check_error([&] { reshape(a, {-1, -1}); }, {"reshape", "[2, 3]"});
  check_error([&] { permute(a, {0, 0}); }, {"permute", "[2, 3]"});
  check_error([&] { slice(a, 1, 2, 4); }, {"slice", "[2, 3]"});
  check_error([&] { sum(a, {2}); }, {"sum", "[2, 3]"});
  check_error([&] { softmax(a, -3); }, {"softmax", "[2, 3]"});
  check_error([&] { conv(image, Doubles::ones({8, 3, 3, 2})); }, {"conv", "[1, 4, 4, 3]", "[8, 3, 3, 2]"});
  check_error([&] { conv(image, Doubles::ones({8, 5, 5, 3}), {.stride = 2}); }, {"conv", "too small"});
  check_error([&] { conv(image, Doubles::ones({8, 3, 3, 3}), {.stride = 0}); }, {"conv", "stride"});
  check_error([&] { batch_norm(a, moments(a), b, b); }, {"batch_norm", "[2, 3]", "[4, 5]"});
  check_error([&] { moments(slice(a, 0, 0, 1)); }, {"batch_norm", "[1, 3]"});
  check_error([&] { cost_volume<Doubles>({image, image}, {.groups = 2}); }, {"cost_volume", "[1, 4, 4, 3]"});
  check_error([&] { criss_cross_attention(image, image, a); }, {"criss_cross_attention", "[2, 3]"});
  check_error([&] { channel_attention(image, 2); }, {"channel_attention", "[1, 4, 4, 3]"});
  check_error([&] { soft_argmin(a, {4, 4, 4}); }, {"soft_argmin", "[2, 3]"});
  check_error([&] { masked_smooth_l1(a, b, 1); }, {"smooth_l1", "[2, 3]", "[4, 5]"});
}

}  // namespace test
