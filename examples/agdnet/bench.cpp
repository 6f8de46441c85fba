#include <memory>
#include <vector>

#include "agd/nn/adam.hpp"
#include "agd/stereo/match.hpp"
#include "commands.hpp"
#include "timing.hpp"

namespace app {
namespace {

using namespace agd;

struct BenchOptions : TimingOptions {
  std::string model = "paper";
  Index height = 384, width = 1248, range = 192;
};

/// One inference, or one step of the paper's training (forward, loss, backward and Adam), on random images.
template <class Stored, class Floats>
std::function<void()> make_job(const BenchOptions& o, const agdnet::Network<Floats>& network) {
  Random random(0);
  const Shape shape{o.batch, o.height, o.width, 3};
  const Floats left = random.uniform<Floats>(shape, -2, 2), right = random.uniform<Floats>(shape, -2, 2);
  if (o.job == "infer") {
    nn::Replayed<Floats> infer([=](const auto& views) {
      return network.template estimates<Stored>(views[0], views[1], o.range).back().disparity;
    });
    return [=]() mutable { infer({left, right}); };
  }
  const Floats truth = random.uniform<Floats>(shape.axes(0, 3), 0, static_cast<double>(o.range));
  nn::Replayed<Floats> train([=, adam = nn::Adam(network.parameters())](const auto& batch) mutable {
    Tape tape;
    Floats loss = agdnet::loss(network.template estimates<Stored>(batch[0], batch[1], o.range), batch[2], o.range);
    adam.step(tape.gradients(loss, adam.parameters));
    return loss;
  });
  return [=]() mutable { train({left, right, truth}); };
}

template <class Device>
Report bench(const BenchOptions& o, Settings settings, Device) {
  using Floats = Tensor<float, Device>;
  const agdnet::Network<Floats> network(model_named(o.model));
  const std::function<void()> job = settings.bf16 ? make_job<bf16>(o, network) : make_job<float>(o, network);
  return time_job(job, network, o, o.height, o.width, settings);
}

}  // namespace

void add_bench(CLI::App& program) {
  const auto o = std::make_shared<BenchOptions>();
  CLI::App& command = add_device_command(program, "bench", "Time inference or a training step",
                                         [o](Settings settings, auto device) { return bench(*o, settings, device); });
  add_timing_options(command, *o);
  add_size(command, "--size", o->height, o->width, "Of the images");
  add_model(command, o->model, "The network");
  add_count(command, "--max-disparity", o->range, 1, stereo::Range::limit, "The disparity range");
}

}  // namespace app
