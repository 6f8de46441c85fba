#include <memory>

#include "agd/semantic/trainer.hpp"
#include "commands.hpp"
#include "timing.hpp"

namespace app {
namespace {

using namespace agd;

struct BenchOptions : TimingOptions {
  Index backbone = 101, height = semantic::frame_side, width = semantic::frame_side;
  bool frozen = false;
};

/// One inference, or one step of the paper's training (forward, loss, backward and AdamW), on random images.
template <class Stored, class Floats>
std::function<void()> make_job(const BenchOptions& o, const cats::Network<Floats>& network) {
  Random random(0);
  const Shape shape{o.batch, o.height, o.width, 3};
  const Floats target = random.uniform<Floats>(shape, -2, 2), source = random.uniform<Floats>(shape, -2, 2);
  if (o.job == "infer") {
    nn::Replayed<Floats> infer([=](const auto& images) { return network.template flow<Stored>(images[0], images[1]); });
    return [=]() mutable { infer({target, source}); };
  }
  nn::AdamW<Floats> adam({}, 3e-5, 0.05);
  const auto objective = semantic::objective(network, semantic::recipe_named(o.frozen ? "paper-frozen" : "paper"));
  for (const auto& entry : network.named_parameters()) {
    if (const double share = objective.rate_share(entry.name); share > 0) adam.add(entry.tensor, share);
  }
  const Floats truth = random.uniform<Floats>({o.batch, 2, network.config.grid, network.config.grid}, -3, 3);
  nn::Replayed<Floats> train([=](const auto& batch) mutable {
    Tape tape;
    Floats loss = end_point_error(network.template flow<Stored>(batch[0], batch[1]), batch[2]);
    adam.step(tape.gradients(loss, adam.parameters));
    return loss;
  });
  return [=]() mutable { train({target, source, truth}); };
}

template <class Device>
Report bench(const BenchOptions& o, Settings settings, Device) {
  semantic::NetworkOn<Device> network(semantic::config_for(o.backbone));
  network.frozen_backbone = o.frozen;
  return time_job(settings.bf16 ? make_job<bf16>(o, network) : make_job<float>(o, network), network, o, o.height,
                  o.width, settings);
}

}  // namespace

void add_bench(CLI::App& program) {
  const auto o = std::make_shared<BenchOptions>();
  CLI::App& command = add_device_command(program, "bench", "Time inference or a training step",
                                         [o](Settings settings, auto device) { return bench(*o, settings, device); });
  add_timing_options(command, *o);
  add_size(command, "--size", o->height, o->width, "Of the images");
  add_backbone(command, o->backbone, "The ResNet's depth");
  command.add_flag("--frozen", o->frozen, "Train with a frozen backbone");
}

}  // namespace app
