#include <map>
#include <memory>
#include <optional>
#include <set>

#include "agd/stereo/data_set.hpp"
#include "agd/stereo/protocols.hpp"
#include "agd/stereo/submission.hpp"
#include "data_options.hpp"
#include "eval_page.hpp"
#include "matching.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;
namespace fs = std::filesystem;

struct EvalOptions {
  std::string data, split, edition, weights = "paper", predictions, report, submission, method = "AGDNet";
  stereo::Request request;
  Index pictures = 200;
};

const std::map<std::string, stereo::Split> split_names{{"training", stereo::Split::training},
                                                       {"validation", stereo::Split::validation},
                                                       {"test", stereo::Split::test},
                                                       {"all", stereo::Split::all}};

stereo::DataSet open_for_eval(const EvalOptions& options) {
  const bool submitting = !options.submission.empty();
  const stereo::Split usual = submitting ? stereo::Split::submitted : stereo::Split::scored;
  stereo::DataSet data = stereo::open_data_set(
      options.data, options.split.empty() ? usual : split_names.at(options.split), options.edition);
  const stereo::PairFiles& first = data.pairs[0];
  for (const stereo::PairFiles& pair : data.pairs) {
    require(pair.benchmark == first.benchmark, options.data, " holds both ", title(first.benchmark), " and ",
            title(pair.benchmark), ", which are scored differently; name the folder of one");
  }
  require(!submitting || !stereo::submitted_name(first, options.method).empty(), "no server takes submissions for ",
          title(first.benchmark), ", which is what ", options.data, " is");
  if (!submitting) std::erase_if(data.pairs, [](const stereo::PairFiles& pair) { return pair.truth.empty(); });
  require(!data.pairs.empty(), "the test pairs of ", options.data, " have no truth; --submission writes their maps");
  return data;
}

/// A map that is named after the pair, or after its left image in the pair's folder, or as in a submission.
Path find_prediction(const EvalOptions& options, const stereo::PairFiles& files) {
  const Path folder = options.predictions, stem = folder / files.name, inner = stem / Path(files.left).stem();
  for (const Path& name : {stem, inner}) {
    for (const char* kind : {".pfm", ".png"})
      if (fs::exists(name.string() + kind)) return name.string() + kind;
  }
  Path submitted = folder / stereo::submitted_name(files, options.method);
  require(fs::is_regular_file(submitted), "there is no prediction ", stem.string(), ".pfm or .png");
  return submitted;
}

struct Prediction {
  Tensor<float> disparity;
  std::string source;  ///< The file to name if its size is wrong.
  double seconds = 0;
};

std::function<Prediction(const stereo::PairFiles&)> make_estimator(const EvalOptions& options,
                                                                   const stereo::DataSet& data, Settings settings) {
  if (options.predictions.empty()) {
    return [&options, estimate = load_matcher(options.weights, settings)](const stereo::PairFiles& files) {
      const stereo::Pair views = stereo::read_views(files);
      stereo::Request request = options.request;
      request.survey = !request.max && views.left.size(1) > 1280;  // Up to there, 192 is what benchmarks use.
      if (!request.survey) request.max = request.range().max;
      const auto start = Clock::now();
      return Prediction{estimate(views.left, views.right, request).disparity, files.left, seconds_since(start)};
    };
  }
  for (const stereo::PairFiles& files : data.pairs) find_prediction(options, files);  // Fails before any work is done.
  return [&options](const stereo::PairFiles& files) {
    const Path path = find_prediction(options, files);
    const Tensor<float> map = stereo::read_disparity(path);
    require(std::any_of(map.data(), map.data() + map.count(), is_finite), "the prediction ", path.string(),
            " is empty: every pixel is unknown");
    if (files.truth.empty()) stereo::require_same_size(map, path, io::read_image(files.left), files.left);
    return Prediction{map, path};
  };
}

struct Results {
  std::set<std::string> protocols;
  std::vector<stereo::Scores> images;
  stereo::ScoreTable official;
  nlohmann::json pairs = nlohmann::json::array();
  Index with_holes = 0;

  /// There are several if only some Middlebury scenes have full-size truth.
  std::string protocol() const {
    std::string names;
    for (const std::string& name : protocols) names += (names.empty() ? "" : "+") + name;
    return names;
  }
};

nlohmann::json scores_json(const stereo::Scores& s) {
  return {{"epe", s.epe}, {"d1", s.d1}, {"bad1", s.bad1}, {"bad2", s.bad2}, {"bad3", s.bad3}};
}

void score_pair(const stereo::PairFiles& files, const Prediction& estimate, Results& results, EvalPage& page) {
  const stereo::Truth truth(files);
  const Tensor<float>& map = estimate.disparity;
  stereo::require_same_size(map, estimate.source, truth.all, files.truth);
  results.with_holes += std::all_of(map.data(), map.data() + map.count(), is_finite) ? 0 : 1;
  const Tensor<float> filled = stereo::fill_holes(map);
  const stereo::Scores scores = results.images.emplace_back(stereo::score(filled, truth.all));
  results.pairs.emplace_back(scores_json(scores))["name"] = files.name;
  results.protocols.insert(stereo::protocol_name(files));
  stereo::add_official_scores(results.official, files, truth, map);
  page.add(files, truth, filled, scores);
}

Grid official_grid(const stereo::ScoreTable& table) {
  Grid grid{{"pixels", "images"}};
  for (const auto& row : table.rows) {
    std::vector<std::string> cells{row.name, std::to_string(row.images)};
    for (const auto& cell : row.cells) {
      const auto column = std::ranges::find(grid[0], cell.name) - grid[0].begin();
      if (column == std::ssize(grid[0])) grid[0].push_back(cell.name);
      cells.resize(grid[0].size());
      cells[column] = fixed(cell.value(), 3);
    }
    grid.push_back(cells);
  }
  return grid;
}

/// Adds the scores to the report, and gives them as markup too.
std::string summarize(const Results& results, Report& report) {
  const stereo::Scores mean = stereo::mean_scores(results.images);
  report.json.update(scores_json(mean));
  report.json.update({{"protocol", results.protocol()}, {"pairs", results.pairs}});
  for (const auto& row : results.official.rows) {
    nlohmann::json& entry = report.json["official"][row.name] = {{"images", row.images}};
    for (const auto& cell : row.cells) entry[cell.name] = cell.value();
  }
  if (results.with_holes > 0)
    report.warnings.push_back("holes were filled, as KITTI does, in " + counted(results.with_holes, "prediction"));
  if (results.protocol().find("middlebury-") != std::string::npos)
    report.warnings.emplace_back(
        "without the truth in trainingF, the scores are not comparable with Middlebury's table");

  std::string markup;
  const auto section = [&](const std::string& heading, const Grid& grid) {
    report.text += join(report.text.empty() ? "" : "\n", heading, aligned(grid));
    markup += join("<h2>", html::escaped(heading), "</h2>\n", html::table(grid));
  };
  section(join("Mean of ", counted(std::ssize(results.images), "image"), " (errors in pixels, shares in percent)"),
          {score_headings("pixels"), score_cells("all", mean)});
  if (!results.official.rows.empty()) section("Protocol " + results.protocol(), official_grid(results.official));
  for (const std::string& warning : report.warnings) markup += "<p>Note: " + html::escaped(warning) + '\n';
  return markup;
}

Report eval(const EvalOptions& options, Settings settings) {
  const stereo::DataSet data = open_for_eval(options);
  const auto estimate_for = make_estimator(options, data, settings);
  const Path page_path = Path(options.report) / "index.html";
  if (!options.report.empty()) {
    require(!std::ranges::all_of(data.pairs, &std::string::empty, &stereo::PairFiles::truth),
            "--report needs truth, and the test pairs of ", options.data, " have none");
    io::make_folder(options.report);
    io::require_writable(page_path);
  }
  std::optional<stereo::Submission> submission;
  if (!options.submission.empty()) {
    io::make_folder(options.submission);
    submission.emplace(options.submission, options.method);
  }

  Results results;
  EvalPage page(options.report.empty() ? 0 : options.pictures);
  const Progress progress(settings.show_progress, 0, std::ssize(data.pairs));
  for (Index i = 0; i < std::ssize(data.pairs); ++i) {
    const stereo::PairFiles& files = data.pairs[i];
    const Prediction estimate = estimate_for(files);
    if (!files.truth.empty()) score_pair(files, estimate, results, page);
    if (submission) submission->add(files, estimate.disparity, estimate.seconds);
    progress.update(i + 1);
  }

  Report report{"",
                {{"protocol", stereo::protocol_name(data.pairs[0])},
                 {"images", results.images.size()},
                 {"official", nlohmann::json::object()}},
                data.notes};
  const auto wrote = [&](const char* what, const Path& path) {
    report.text += join(report.text.empty() ? "" : "\n", "wrote ", path.string());
    report.json[what] = path.string();
  };
  const std::string summary = results.images.empty() ? "" : summarize(results, report);
  if (!options.report.empty()) {
    const std::string& scored = options.predictions.empty() ? options.weights : options.predictions;
    io::write_file(page_path, page.markup(join("Scores of ", scored, " on ", options.data), summary));
    wrote("report", page_path);
  }
  if (submission) {
    submission->commit();
    wrote("submission", submission->archive_path());
    if (!options.predictions.empty() && !is_kitti(data.pairs[0].benchmark))
      report.warnings.emplace_back("the run times of predictions are not known, so the submission gives them as 0");
  }
  return report;
}

std::string check_method(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '+'; };
  return !name.empty() && std::ranges::all_of(name, allowed) ? ""
                                                             : "the name may hold only letters, digits, -, _ and +";
}

}  // namespace

void add_eval(CLI::App& program) {
  const auto o = std::make_shared<EvalOptions>();
  CLI::App& command = add_command(program, "eval", "Score weights, or anyone's predictions, on a data set",
                                  [o](Settings settings) { return eval(*o, settings); });
  command.add_option("DATASET", o->data, "A folder in its publisher's layout, or a list file")->required();
  auto* weights =
      command.add_option("--weights", o->weights, "A file of ours or PyTorch's, or the shipped 'paper' or 'small'");
  command.add_option("--predictions", o->predictions, "A folder of .pfm or .png maps to score instead")
      ->excludes(weights);
  command.add_option("--split", o->split, "The default is every pair with truth, and Scene Flow's test set")
      ->check(CLI::IsMember(split_names));
  add_edition(command, o->edition);
  add_range(command, o->request, "192, or what a coarse pass finds in images over 1280 wide");
  command.add_option("--report", o->report, "A folder for index.html, a page of scores and pictures");
  add_count(command, "--pictures", o->pictures, 0, 10000, "How many of the worst pairs the page shows");
  command.add_option("--submission", o->submission, "A folder for what the benchmark's server takes");
  command.add_option("--method", o->method, "The method's name in Middlebury's files")->check(check_method);
}

}  // namespace app
