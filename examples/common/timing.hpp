#pragma once

// What `bench` does for any model.

#include <sys/resource.h>

#include <algorithm>
#include <iomanip>
#include <map>
#include <vector>

#include "agd/nn/recompute.hpp"
#include "progress.hpp"

namespace app {

struct TimingOptions {
  std::string job;
  Index batch = 1, runs = 3;
  bool profile = false, recompute = false;
};

inline void add_timing_options(CLI::App& command, TimingOptions& o) {
  command.add_option("JOB", o.job, "What to time")->required()->check(CLI::IsMember({"infer", "train"}));
  add_count(command, "--batch", o.batch, 1, 4096, "Pairs in a run");
  add_count(command, "--runs", o.runs, 1, 1'000'000, "Timed runs, after one to warm up");
  command.add_flag("--recompute", o.recompute, "Save memory in training by computing activations twice");
  command.add_flag("--profile", o.profile, "Also time each layer, in one more run");
}

/// Appends the time of each layer, the slowest first, and then of each kind.
template <class Floats>
void add_profile(const std::function<void()>& job, const agd::nn::Module<Floats>& network, Report& report) {
  using namespace agd;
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

/// `height` and `width` are those of the images, for the report.
template <class Floats>
Report time_job(const std::function<void()>& job, const agd::nn::Module<Floats>& network, const TimingOptions& o,
                Index height, Index width, Settings settings) {
  using namespace agd;
  using Device = std::remove_const_t<decltype(Floats::device)>;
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
      join(o.job, ' ', o.batch, " x ", height, 'x', width, ": ", fixed(median, settings.cuda ? 5 : 3), " s (first run ",
           fixed(times[0], 3), " s), ", megabytes, " MB, ", threads(), " threads, ", kernels),
      {{"job", o.job},
       {"size", {height, width}},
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

}  // namespace app
