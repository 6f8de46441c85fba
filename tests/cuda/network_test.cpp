#include "agd/cuda/nccl.hpp"
#include "agd/models/cats.hpp"
#include "agd/stereo/matcher.hpp"
#include "agd/stereo/trainer.hpp"
#include "gpu.hpp"

namespace test {
namespace {

template <class Tensors>
Doubles joined(const Tensors& tensors) {
  std::vector<Doubles> parts;
  parts.reserve(tensors.size());
  for (const auto& tensor : tensors) parts.push_back(reshape(fetched(tensor), {-1}));
  return concat(parts, 0);
}

template <class Tensor>
Doubles whole_state(const nn::Module<Tensor>& module) {
  std::vector<Tensor> tensors;
  for (const auto& entry : module.state()) tensors.push_back(entry.tensor);
  return joined(tensors);
}

template <class Tensor>
Tensor picture(const Shape& shape, std::uint64_t seed) {
  return Random(seed).uniform<Floats>(shape).clone<typename Tensor::Element>().to(Tensor::device);
}

struct Step {
  Doubles loss, gradients, state;
};

template <class Tensor, class Stored = typename Tensor::Element>
Step training_step() {
  const auto network = small_network<Tensor>();
  const Tensor truth = 16 * picture<Tensor>({2, 16, 32}, 3);
  nn::AdamW adam(network.parameters());
  adam.options.epsilon = 1e-2;  // Otherwise the first update is the mere sign of each gradient.
  Tape tape;
  const auto estimates =
      network.template estimates<Stored>(picture<Tensor>({2, 16, 32, 3}, 1), picture<Tensor>({2, 16, 32, 3}, 2), 16);
  const Tensor loss = agdnet::loss(estimates, truth, 16) + stereo::distribution_loss(estimates, truth, 16);
  const auto gradients = tape.gradients(loss, adam.parameters);
  adam.step(gradients, nn::clipping_scale(gradients, 2));
  return {fetched(loss), joined(gradients), whole_state(network)};
}

}  // namespace

TEST_CASE("cuda: a training step agrees with the CPU, and repeats bit for bit") {
  const Step expected = training_step<Doubles>(), got = training_step<OnGpu>();
  CHECK(difference(got.loss, expected.loss) < 1e-5);
  CHECK(difference(got.gradients, expected.gradients) < 1e-3);
  CHECK(difference(got.state, expected.state) < 1e-5);
  CHECK(difference(training_step<OnGpu>().gradients, got.gradients) == 0);

  const nn::FreezeStatistics freeze;  // Those of the four cells of the smallest volume would magnify bf16's rounding.
  const Step frozen = training_step<Doubles>(), mixed = training_step<OnGpu, bf16>();
  CHECK(difference(mixed.loss, frozen.loss) < 1e-3);
  CHECK(distance(mixed.gradients, frozen.gradients) < 0.05);
}

TEST_CASE("cuda: a training step of CATs agrees with the CPU") {
  const auto step = []<class Tensor>(Tensor) {
    nn::seed_weights(1);
    const cats::Network<Tensor> network(
        {.backbone = 18, .layers = {0, 1}, .grid = 2, .appearance_channels = 4, .head_channels = 4});
    Tape tape;
    const Tensor flow = network(picture<Tensor>({1, 9, 9, 3}, 1), picture<Tensor>({1, 9, 9, 3}, 2));
    const Tensor loss = end_point_error(flow, picture<Tensor>(flow.shape(), 3));
    return Step{fetched(loss), joined(tape.gradients(loss, network.parameters())), whole_state(network)};
  };
  const Step expected = step(Doubles{}), got = step(OnGpu{});
  CHECK(difference(got.loss, expected.loss) < 1e-4);
  CHECK(distance(got.gradients, expected.gradients) < 1e-3);
  CHECK(difference(got.state, expected.state) < 1e-5);
}

TEST_CASE("cuda: a matcher agrees with the CPU before and after it records a graph") {
  const auto on_cpu = small_network<Doubles>();
  const auto network = small_network<OnGpu>();
  const stereo::Range range{-3, 13};
  stereo::DeviceMatcher matcher(network, range);
  stereo::DeviceMatcher<OnGpu, bf16> narrow(network, range);
  std::vector<std::pair<OnGpu, Doubles>> results;
  for (const Index width : {13, 13, 13, 20}) {
    if (results.size() == 2) {  // The graph must see weights that change in place.
      on_cpu.heads[1].score.weight.assign(2 * on_cpu.heads[1].score.weight);
      network.heads[1].score.weight.assign(2 * network.heads[1].score.weight);
    }
    const Shape shape{10, width, 3};
    const std::uint64_t seed = results.size();
    const OnGpu left = picture<OnGpu>(shape, seed), right = picture<OnGpu>(shape, 9);
    results.emplace_back(matcher(left, right), stereo::match<double>(on_cpu, fetched(left), fetched(right), range));
    CHECK(distance(fetched(narrow(left, right)), results.back().second) < 0.02);
  }
  for (const auto& [got, expected] : results) CHECK(difference(fetched(got), expected) < 1e-5);
}

TEST_CASE("cuda: a matcher takes and gives the host's memory, as the range changes") {
  const auto network = small_network<OnGpu>();
  const stereo::Matcher matcher(network);
  const Floats left = picture<Floats>({6, 10, 3}, 1), right = picture<Floats>({6, 10, 3}, 2);
  for (const Index least : {0, 2}) {
    const OnGpu expected = stereo::match(network, left.to(Cuda{}), right.to(Cuda{}), {least, 16});
    CHECK(difference(matcher(left, right, {least, 16}).disparity, fetched(expected)) < 1e-6);
  }
}

TEST_CASE("cuda: the guided readout and the confidence agree with the CPU") {
  const Doubles left = picture<Doubles>({10, 20, 3}, 1), right = picture<Doubles>({10, 20, 3}, 2);
  const auto maps = [&]<class Tensor>(Tensor) {
    const auto placed = [](const Doubles& x) { return x.clone<typename Tensor::Element>().to(Tensor::device); };
    stereo::DeviceMatcher<Tensor, typename Tensor::Element> matcher(small_network<Tensor>(/*guide_width=*/4),
                                                                    {.max = 32});
    return fetched(matcher.maps(placed(left), placed(right), /*confidence=*/true));
  };
  CHECK(difference(maps(OnGpu()), maps(Doubles())) < 1e-4);
}

TEST_CASE("cuda: scenes agree with the CPU's, but for a few rays that graze an edge") {
  const std::vector sources{Random(1), Random(2), Random(3)};
  const auto expected = stereo::render_scenes(sources, 20, 40, 16);
  const auto got = stereo::render_scenes(sources, 20, 40, 16, Cuda{});
  CHECK(mean(abs(fetched(got.right) - fetched(expected.right))).item() < 1e-3);
  CHECK(mean(abs(fetched(got.disparity) - fetched(expected.disparity))).item() < 0.01);
}

TEST_CASE("cuda: training resumes to the same bits, and skips a step that is not finite") {
  stereo::Recipe recipe{{.steps = 2, .batch = 2, .warm_up = 0.2, .average = 0.9, .muon = true}, {16, 16}, 16};
  recipe.mixed_precision = true;
  const auto first = small_network<OnGpu>(/*guide_width=*/4), second = small_network<OnGpu>(/*guide_width=*/4);
  auto unbroken = stereo::make_trainer(first, recipe), resumed = stereo::make_trainer(second, recipe);
  CHECK(unbroken.step().applied);
  resumed.restore(unbroken.checkpoint());
  CHECK(resumed.step().loss == unbroken.step().loss);  // The one runs its kernels singly, and the other as a graph.
  CHECK(difference(whole_state(second), whole_state(first)) == 0);

  const auto broken = small_network<OnGpu>();
  broken.heads[0].score.weight.assign(OnGpu::full({}, 3e38F));
  const Doubles before = whole_state(broken);
  CHECK(!stereo::make_trainer(broken, recipe).step().applied);
  CHECK(difference(whole_state(broken), before) == 0);
}

#ifdef AGD_NCCL
TEST_CASE("cuda: NCCL starts, and a team of one keeps its numbers") {
  const std::shared_ptr<Team> team = gpu_team(std::make_shared<Team>());
  const OnGpu x = OnGpu::arange(1000) * 2;
  team->start_sum(x.data(), x.count());
  team->finish_sums();
  CHECK(sum(x).item() == 999'000);
  CHECK(team->any(true));
}
#endif

}  // namespace test
