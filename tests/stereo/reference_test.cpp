// The network against outputs of its PyTorch definition, which tests/record_reference.py made.

#include <map>

#include "agd/stereo/weights.hpp"
#include "support.hpp"

namespace test {
namespace {

Doubles pattern(const std::string& name, const Shape& shape) {
  Index seed = 0;
  for (Index i = 0; i < std::ssize(name); ++i) seed += (i + 1) * name[i];
  Doubles values = Doubles::empty(shape);
  for (Index i = 0, count = shape.count(); i < count; ++i) {
    values.data()[i] = static_cast<double>((i * i * 7919 + i * (104729 + seed) + seed * seed) % 1000003) / 500001 - 1;
  }
  return values;
}

Doubles patterned_weight(const std::string& name, const Shape& shape) {
  const Doubles values = pattern(name, shape);
  if (shape.rank() > 1)
    return values * (shape[0] == 1 ? 0.1 : 1) * std::sqrt(4.0 / static_cast<double>(shape.with(0, 1).count()));
  return name.ends_with("bias") || name.ends_with("running_mean") ? 0.2 * values : 0.8 + 0.3 * values;
}

template <class T>
agdnet::Network<Tensor<T>> patterned_network(const agdnet::Config& config) {
  const nn::SkipInitialization skip;
  agdnet::Network<Tensor<T>> network(config);
  for (const auto& entry : network.state()) {
    const Tensor<T> target = io::in_file_order(entry.tensor);
    target.assign(patterned_weight(entry.name, target.shape()));
  }
  return network;
}

/// Checks one number for each tensor, in the order of their names: its product with a pattern.
void check_fingerprints(const std::map<std::string, Doubles>& tensors, const Doubles& expected) {
  REQUIRE(std::ssize(tensors) == expected.count());
  Index i = 0;
  for (const auto& named : tensors) {
    const Doubles tensor = io::in_file_order(named.second);
    CHECK_MESSAGE(sum(tensor * pattern("probe", tensor.shape())).item() == doctest::Approx(expected(i++)).epsilon(1e-9),
                  named.first);
  }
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
  const auto found = tape.gradients(loss, network.parameters());
  std::map<std::string, Doubles> gradients, statistics;
  for (const auto& entry : network.state()) {
    if (entry.trained) gradients.emplace(entry.name, found[gradients.size()]);
    if (!entry.trained) statistics.emplace(entry.name, entry.tensor);
    if (entry.trained) parameters -= entry.tensor.count();
  }
  CHECK(parameters == 0);
  check_fingerprints(gradients, recording.at(variant + ".gradients"));
  check_fingerprints(statistics, recording.at(variant + ".statistics"));
}

constexpr Matching correlation = Matching::correlation;

}  // namespace

TEST_CASE("reference: AGDNet") { check_variant("paper", {}, 6'912'074); }
TEST_CASE("reference: Base") { check_variant("base", {.sca = false, .mca = false, .volume = correlation}, 6'909'728); }
TEST_CASE("reference: Base + GD") { check_variant("base_gd", {.sca = false, .mca = false}, 6'909'728); }
TEST_CASE("reference: Base + SCA") { check_variant("base_sca", {.mca = false, .volume = correlation}, 6'911'049); }
TEST_CASE("reference: Base + SCA + MCA") { check_variant("base_sca_mca", {.volume = correlation}, 6'912'074); }
TEST_CASE("reference: GwcNet-g, with aligned corners") {
  check_variant("gwcnet_g", {.sca = false, .mca = false, .volume = correlation, .concat = false, .align_corners = true},
                6'518'560);
}

}  // namespace test
