#include <memory>

#include "agd/stereo/holes.hpp"
#include "agd/stereo/list_file.hpp"
#include "agd/stereo/metrics.hpp"
#include "matching.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;

struct EvalOptions {
  std::string data, weights = "paper", predictions;
  stereo::Range range;
};

Path find_prediction(const Path& folder, const stereo::PairFiles& files) {
  for (const char* kind : {".pfm", ".png"}) {
    if (std::filesystem::exists(folder / (files.name + kind))) return folder / (files.name + kind);
  }
  fail("there is no prediction ", (folder / files.name).string(), ".pfm or .png");
}

Report eval(const EvalOptions& options, Settings settings) {
  const stereo::DataSet data = stereo::read_list(options.data);
  const MatchViews match =
      options.predictions.empty() ? make_matcher(options.weights, options.range, settings) : MatchViews();
  const Index count = std::ssize(data.pairs);
  const Progress progress(settings.show_progress, 0, count);
  stereo::Scores mean;
  for (Index i = 0; i < count; ++i) {
    const stereo::Pair pair = stereo::read_pair(data.pairs[i]);
    const auto estimate = match ? match(pair.left, pair.right)
                                : stereo::read_disparity(find_prediction(options.predictions, data.pairs[i]));
    const stereo::Scores scores = stereo::score(stereo::fill_holes(estimate), pair.disparity);
    using stereo::Scores;
    for (const auto field : {&Scores::epe, &Scores::d1, &Scores::bad1, &Scores::bad2, &Scores::bad3})
      mean.*field += scores.*field / static_cast<double>(count);
    progress.update(i + 1);
  }
  return {join(count, " pairs: mean error ", fixed(mean.epe, 3), " px, D1 ", fixed(mean.d1, 2), '%'),
          {{"protocol", "list"},
           {"images", count},
           {"epe", mean.epe},
           {"d1", mean.d1},
           {"bad1", mean.bad1},
           {"bad2", mean.bad2},
           {"bad3", mean.bad3},
           {"official", nlohmann::json::object()}}};
}

}  // namespace

void add_eval(CLI::App& program) {
  const auto o = std::make_shared<EvalOptions>();
  CLI::App& command = add_command(program, "eval", "Score weights, or anyone's predictions, on a data set",
                                  [o](Settings settings) { return eval(*o, settings); });
  command.add_option("DATASET", o->data, "A list file")->required();
  auto* weights = command.add_option("--weights", o->weights, "A safetensors file, or 'paper' for the shipped one");
  command.add_option("--predictions", o->predictions, "A folder of maps to score instead")->excludes(weights);
  add_count(command, "--max-disparity", o->range.max, 1, stereo::Range::limit, "Where the search ends");
}

}  // namespace app
