#include <sys/resource.h>

#include <algorithm>
#include <iomanip>
#include <map>
#include <memory>
#include <vector>

#include "agd/nn/adam.hpp"
#include "agd/stereo/match.hpp"
#include "commands.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;

struct BenchOptions {
  std::string job, model = "paper";
  Index height = 384, width = 1248, batch = 1, runs = 3, range = 192;
  bool profile = false, recompute = false;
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

/// Appends the time of each layer, the slowest first, and then of each kind.
template <class Floats>
void add_profile(const std::function<void()>& job, const agdnet::Network<Floats>& network, Report& report) {
  Profile profile;
  profile.wait = Floats::device.synchronize;
  const auto start = Clock::now();
  job();
  profile.wait();
  const double total = seconds_since(start);

  std::map<const void*, std::string> names;
  for (const auto& entry : network.state())
    names[entry.tensor.data()] = " " + entry.name.substr(0, entry.name.rfind('.'));
  std::map<std::string, double> layers, kinds{{"other", total}};
  for (const auto& [activity, seconds] : profile.seconds) {
    layers[join(activity.kind, names[activity.weights], activity.backward ? ", backward" : "")] = seconds;
    kinds[std::string(activity.kind)] += seconds;
    kinds["other"] -= seconds;
  }
  report.json["profile"] = {{"layers", layers}, {"kinds", kinds}};
  for (const auto& table : {layers, kinds}) {
    std::multimap<double, std::string, std::greater<>> ranked;
    for (const auto& [name, seconds] : table) ranked.emplace(seconds, name);
    report.text += '\n';
    for (const auto& [seconds, name] : ranked) {
      report.text += join('\n', std::setw(9), fixed(1000 * seconds, 1), " ms", std::setw(6),
                          fixed(100 * seconds / total, 1), "%  ", name);
    }
  }
}

template <class Device>
Report bench(const BenchOptions& o, Settings settings, Device) {
  using Floats = Tensor<float, Device>;
  const agdnet::Network<Floats> network(model_named(o.model));
  const std::function<void()> job = settings.bf16 ? make_job<bf16>(o, network) : make_job<float>(o, network);
  const nn::SaveMemory save_memory(o.recompute);
  const Progress progress(settings.show_progress, 0, o.runs + 1);
  std::vector<double> times;
  for (Index run = 0; run <= o.runs; ++run) {
    const auto start = Clock::now();
    job();
    if (run == 0 && settings.cuda) job();  // This one records the graph.
    Device::synchronize();
    times.push_back(seconds_since(start));
    progress.update(run + 1);
  }
  std::sort(times.begin() + 1, times.end());
  const double median = (times[(o.runs + 1) / 2] + times[o.runs / 2 + 1]) / 2;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const long megabytes = usage.ru_maxrss / 1024;
  const char* kernels = cpu::name(cpu::selected_kernels());
  Report report{
      join(o.job, ' ', o.batch, " x ", o.height, 'x', o.width, ": ", fixed(median, settings.cuda ? 5 : 3),
           " s (first run ", fixed(times[0], 3), " s), ", megabytes, " MB, ", threads(), " threads, ", kernels),
      {{"job", o.job},
       {"size", {o.height, o.width}},
       {"batch", o.batch},
       {"precision", settings.bf16 ? "bf16" : "fp32"},
       {"threads", threads()},
       {"kernels", kernels},
       {"seconds", median},
       {"first_seconds", times[0]},
       {"peak_rss_mb", megabytes}}};
  if constexpr (!Floats::on_cpu) {
    report.text += join("; ", Device::usage().peak >> 20, " MB on the ", Device::name());
    report.json.update({{"gpu", Device::name()}, {"peak_gpu_mb", Device::usage().peak >> 20}});
  }
  if (o.profile) add_profile(job, network, report);
  return report;
}

}  // namespace

void add_bench(CLI::App& program) {
  const auto o = std::make_shared<BenchOptions>();
  CLI::App& command = add_command(program, "bench", "Time inference or a training step", [o](Settings settings) {
    return on_device(settings, [&](auto device) { return bench(*o, settings, device); });
  });
  command.add_option("JOB", o->job, "What to time")->required()->check(CLI::IsMember({"infer", "train"}));
  add_size(command, "--size", o->height, o->width, "Of the images");
  add_model(command, o->model, "The network");
  add_count(command, "--batch", o->batch, 1, 4096, "Pairs in a run");
  add_count(command, "--runs", o->runs, 1, 1'000'000, "Timed runs, after one to warm up");
  add_count(command, "--max-disparity", o->range, 1, stereo::Range::limit, "The disparity range");
  command.add_flag("--recompute", o->recompute, "Save memory in training by computing activations twice");
  command.add_flag("--profile", o->profile, "Also time each layer, in one more run");
}

}  // namespace app
