#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <span>

#include "agd/stereo/data_set.hpp"
#include "agd/stereo/truth.hpp"
#include "agd/stereo/truth_fit.hpp"
#include "data_options.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;

struct CheckOptions {
  std::string data, edition;
  Index max_disparity = 192;
};

/// How disparities are spread, in bins of one pixel.
class Spread {
 public:
  static constexpr Index limit = 4096;

  void add(const Tensor<float>& truth) {
    for (const float d : std::span(truth.data(), truth.count())) {
      if (!is_finite(d)) continue;
      ++bins_[static_cast<Index>(std::floor(std::clamp<float>(d, -limit, limit))) + limit];
      lowest_ = known_++ == 0 ? d : std::min(lowest_, d);
      highest_ = known_ == 1 ? d : std::max(highest_, d);
    }
    pixels_ += truth.count();
  }

  void describe(Index range, Report& report) const {
    if (known_ == 0) return;
    const auto zero = bins_.begin() + limit;
    const double outside = percent(known_ - std::accumulate(zero, zero + range, Index{0}), known_);
    const double density = percent(known_, pixels_);
    report.json["disparity"] = {{"min", lowest_},  {"q1", quantile(1)}, {"q50", quantile(50)}, {"q99", quantile(99)},
                                {"max", highest_}, {"known", density},  {"outside", outside}};
    report.text += join("\ntruth covers ", fixed(density, 1), "% of the pixels, from ", fixed(lowest_, 1), " to ",
                        fixed(highest_, 1), " px (1%: ", quantile(1), ", median: ", quantile(50),
                        ", 99%: ", quantile(99), "); ", fixed(outside, 2), "% of it is outside 0 to ", range);
  }

 private:
  static double percent(Index part, Index whole) {
    return 100 * static_cast<double>(part) / static_cast<double>(whole);
  }

  /// Rounded down.
  Index quantile(Index share) const {
    Index bin = 0;
    for (Index seen = bins_[0]; 100 * seen <= share * known_;) seen += bins_[++bin];
    return bin - limit;
  }

  std::vector<Index> bins_ = std::vector<Index>(2 * limit + 1);
  Index known_ = 0, pixels_ = 0;
  float lowest_ = 0, highest_ = 0;
};

struct Inspection {
  Tensor<float> truth;
  std::string problem;
};

Inspection inspect(const stereo::PairFiles& files) try {
  stereo::Pair pair = stereo::read_views(files);
  if (files.truth.empty()) return {};
  pair.disparity = stereo::Truth(files).all;  // This reads the masks too.
  stereo::require_same_size(pair.left, files.left, pair.disparity, files.truth);
  const std::string fault = stereo::judge_truth(pair).fault;
  return {pair.disparity, fault.empty() ? "" : join(files.truth, " does not fit ", files.left, ": ", fault)};
} catch (const Error& error) {
  return {{}, error.what()};
}

void count_parts(const stereo::DataSet& data, Report& report) {
  std::map<std::string, std::array<Index, 3>> sets;
  for (const stereo::PairFiles& pair : data.pairs) ++sets[title(pair.benchmark)][static_cast<int>(pair.part)];
  for (const auto& [name, parts] : sets) {
    report.json["sets"][name] = {{"training", parts[0]}, {"validation", parts[1]}, {"test", parts[2]}};
    report.text +=
        join('\n', name, ": ", parts[0], " for training, ", parts[1], " for validation, ", parts[2], " for testing");
  }
}

Report check(const CheckOptions& options, Settings settings) {
  const stereo::DataSet data = stereo::survey(options.data, options.edition);
  const std::set<std::string> missing(data.missing.begin(), data.missing.end());
  const Index count = std::ssize(data.pairs);
  std::vector<std::string> problems(count);
  Spread spread;
  const Progress progress(settings.show_progress, 0, count);
  std::mutex mutex;
  Index done = 0;
  parallel_for(count, [&](Index i) {
    const stereo::PairFiles& files = data.pairs[i];
    const bool reported =
        missing.contains(files.left) || missing.contains(files.right) || missing.contains(files.truth);
    const Inspection inspection = reported ? Inspection() : inspect(files);
    problems[i] = inspection.problem;
    const std::lock_guard lock(mutex);
    spread.add(inspection.truth);
    progress.update(++done);
  });
  std::erase(problems, "");
  for (const std::string& file : missing) problems.push_back(file + " is missing");

  Report report{join(counted(count, "pair"), " in ", options.data),
                {{"pairs", count}, {"problems", problems}, {"notes", data.notes}}};
  count_parts(data, report);
  for (const std::string& note : data.notes) report.text += '\n' + note;
  spread.describe(options.max_disparity, report);
  for (const std::string& problem : problems) report.text += '\n' + one_line(problem);
  if (problems.empty()) {
    report.text += "\nno problems";
  } else {
    report.failure = join(options.data, " has ", counted(std::ssize(problems), "problem"),
                          problems.size() > 1 ? ", of which the first: " : ": ", problems[0]);
  }
  return report;
}

}  // namespace

void add_check(CLI::App& program) {
  const auto o = std::make_shared<CheckOptions>();
  CLI::App& command = add_command(program, "check", "Find missing or unreadable files, and truth that does not fit",
                                  [o](Settings settings) { return check(*o, settings); });
  command.add_option("DATASET", o->data, "A folder in its publisher's layout, or a list file")->required();
  add_edition(command, o->edition);
  add_count(command, "--max-disparity", o->max_disparity, 1, Spread::limit, "Report the share of truth beyond this");
}

}  // namespace app
