// CATs and the ResNets against outputs of their PyTorch definitions, which tests/record_cats.py made.

#include "agd/semantic/keypoints.hpp"
#include "agd/semantic/weights.hpp"
#include "patterns.hpp"

namespace test::cats_reference {

const std::map<std::string, Doubles>& recorded() {
  static const auto tensors = io::read_safetensors<double>(AGD_SOURCE_DIR "/tests/data/cats.safetensors").tensors;
  return tensors;
}

Doubles images(const std::string& name, Index count, Index side) { return 2 * pattern(name, {count, side, side, 3}); }

template <class Network, class Settings>
Network patterned(const Settings& settings) {
  const nn::SkipInitialization skip;
  Network network(settings);
  fill_with_patterns(network);
  return network;
}

TEST_CASE("cats: the flow, the loss and the gradients are the reference's, for every switch") {
  const std::map<std::string, cats::Config> variants{
      {"paper", {}},
      {"deep", {.depth = 2}},
      {"none", {.appearance = false, .multi_level = false, .swap = false, .residual = false}},
      {"no_appearance", {.appearance = false}},
      {"no_multi_level", {.multi_level = false}},
      {"no_swap", {.swap = false}},
      {"no_residual", {.residual = false}}};
  const Doubles target = images("target", 2, 20), source = images("source", 2, 20);
  const Doubles truth =
      pattern("truth", {2, 2, 4, 4}) * map([](double x) { return x > 0; }, pattern("known", {2, 1, 4, 4}));
  for (const auto& variant : variants) {
    INFO(variant.first);
    cats::Config c = variant.second;
    c = {50, {0, 2, 4}, c.depth, c.appearance, c.multi_level, c.swap, c.residual, 4, 8, 4};
    const auto network = patterned<cats::Network<Doubles>>(c);
    CHECK(difference(network(target, source), recorded().at(variant.first + ".flow")) < 1e-9);
    const nn::SaveMemory save_memory(variant.first == "deep");
    Tape tape;
    const Doubles loss = end_point_error(network(target, source), truth);
    CHECK(difference(loss, recorded().at(variant.first + ".loss")) < 1e-9);
    check_training(network, tape.gradients(loss, network.parameters()), recorded(), variant.first, 1e-7);
  }
}

TEST_CASE("cats: the whole SPair-71k model has the reference's flow in fp32") {
  const auto network = patterned<semantic::Network>(cats::Config{});
  const Floats flow = network(images("target", 1, 256).as<float>(), images("source", 1, 256).as<float>());
  CHECK(mean(abs(flow.as<double>() - recorded().at("full.flow"))).item() < 0.002);
  Index used = 0, unused = 0;
  for (const Floats& parameter : network.parameters()) used += parameter.count();
  for (const auto& [name, tensor] : semantic::unused_tensors(network))
    unused += contains(name, "running") ? 0 : tensor.count();
  CHECK(used == 32'158'816);
  CHECK(used + unused == 49'173'320);
}

TEST_CASE("cats: the ResNets have torchvision's logits") {
  for (const Index depth : {18, 50}) {
    const auto network = patterned<resnet::Network<Floats>>(depth);
    const Floats image = images("target", 1, 70).as<float>();
    const Doubles expected = recorded().at(join("resnet", depth, ".logits"));
    CHECK(difference(slice(network.classify(image), 1, 0, 100), expected) < 1e-4);
    CHECK(difference(slice(network.classify<bf16>(image), 1, 0, 100), expected) < 0.05);
  }
}

TEST_CASE("cats: truth from keypoints, their transfer, and resizing are the reference's") {
  const auto points = [](const std::string& name) {
    const Doubles values = 128 + 140 * pattern(name, {30, 2});
    std::vector<semantic::Point> list(30);
    for (Index i = 0; i < 30; ++i) list[i] = {values(i, 0), values(i, 1)};
    return list;
  };
  const auto target = points("target points");
  CHECK(difference(flow_from_keypoints(target, points("source points")), recorded().at("points.truth")) < 1e-6);
  const Floats flow = (3 * pattern("flow", {2, 16, 16})).as<float>();
  std::vector<double> carried;
  for (const semantic::Point p : target) {
    const semantic::Point q = p.pixel() + offset_at(flow, p.pixel());
    carried.insert(carried.end(), {q.x, q.y});
  }
  CHECK(difference(Doubles::from({30, 2}, carried), recorded().at("points.carried")) < 1e-6);

  const Floats image = ((127.5 + 127.5 * pattern("image", {23, 9, 3})) / 255).as<float>();
  CHECK(difference(255 * io::resize_antialiased(image, 6, 14), recorded().at("pillow.resized")) < 1e-6);
}

}  // namespace test::cats_reference
