// The network against outputs of its PyTorch definition, which tests/record_reference.py made.

#include "agd/stereo/weights.hpp"
#include "patterns.hpp"

namespace test {
namespace {

template <class T>
agdnet::Network<Tensor<T>> patterned_network(const agdnet::Config& config) {
  const nn::SkipInitialization skip;
  agdnet::Network<Tensor<T>> network(config);
  fill_with_patterns(network);
  return network;
}

void check_variant(const std::string& variant, const agdnet::Config& config, Index parameters) {
  const auto recording = io::read_safetensors<double>(AGD_SOURCE_DIR "/tests/data/reference.safetensors").tensors;
  const Doubles left = 2 * pattern("left", {2, 16, 48, 3}), right = 2 * pattern("right", {2, 16, 48, 3});
  const auto odd = [](const Doubles& view) { return slice(slice(slice(view, 0, 0, 1), 1, 0, 13), 2, 0, 43); };

  const Doubles expected = recording.at(variant + ".disparity");
  REQUIRE((max(expected) - min(expected)).item() > 0.1);
  const Floats single = patterned_network<float>(config)(cast<float>(odd(left)), cast<float>(odd(right)), 32);
  CHECK(mean(abs(cast<double>(single) - expected)).item() < 1e-3);
  const auto network = patterned_network<double>(config);
  CHECK(difference(network(odd(left), odd(right), 32), expected) < 1e-11);

  Tape tape;
  const Doubles loss = agdnet::loss(network.estimates(left, right, 32), 15 + 20 * pattern("truth", {2, 16, 48}), 32);
  CHECK(difference(loss, recording.at(variant + ".loss")) < 1e-12);
  check_training(network, tape.gradients(loss, network.parameters()), recording, variant, 1e-9);
  for (const Doubles& parameter : network.parameters()) parameters -= parameter.count();
  CHECK(parameters == 0);
}

constexpr Matching correlation = Matching::correlation;

}  // namespace

TEST_CASE("reference: AGDNet") { check_variant("paper", {}, 6'912'074); }
TEST_CASE("reference: Base") { check_variant("base", {.sca = false, .mca = false, .volume = correlation}, 6'909'728); }
TEST_CASE("reference: Base + GD") { check_variant("base_gd", {.sca = false, .mca = false}, 6'909'728); }
TEST_CASE("reference: Base + SCA") { check_variant("base_sca", {.mca = false, .volume = correlation}, 6'911'049); }
TEST_CASE("reference: Base + SCA + MCA") { check_variant("base_sca_mca", {.volume = correlation}, 6'912'074); }
TEST_CASE("reference: the small model") { check_variant("small", agdnet::small, 396'180); }
TEST_CASE("reference: GwcNet-g, with aligned corners") {
  check_variant("gwcnet_g", {.sca = false, .mca = false, .volume = correlation, .concat = false, .align_corners = true},
                6'518'560);
}

}  // namespace test
