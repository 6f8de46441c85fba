#include <iomanip>
#include <map>
#include <memory>

#include "agd/semantic/data_set.hpp"
#include "commands.hpp"
#include "progress.hpp"
#include "scoring.hpp"

namespace app {
namespace {

using namespace agd;

struct EvalOptions {
  std::string data, weights, split = "test", protocol, report;
  std::vector<std::string> classes;
};

const std::map<std::string, semantic::Split> splits{
    {"train", semantic::Split::training}, {"val", semantic::Split::validation}, {"test", semantic::Split::test}};

/// Only the worst pairs are kept, so memory is bounded.
struct Results {
  static constexpr std::size_t most_pictured = 24;
  semantic::PckMean all;
  std::map<std::string, semantic::PckMean> by_class;
  std::multimap<double, ScoredPair> worst;

  void add(const ScoredPair& pair) {
    semantic::PckMean own;
    for (semantic::PckMean* mean : {&own, &all, &by_class[pair.files.category]}) mean->add(pair.errors);
    worst.emplace(own.pck[1], pair);
    if (worst.size() > most_pictured) worst.erase(std::prev(worst.end()));
  }

  Grid table() const {
    Grid grid{{"class", "pairs"}};
    for (const double alpha : semantic::alphas) grid[0].push_back(join("PCK@", alpha));
    const auto add_row = [&](const std::string& name, const semantic::PckMean& mean) {
      grid.push_back({one_line(name), std::to_string(mean.pairs)});
      for (const double pck : mean.pck) grid.back().push_back(fixed(pck, 1));
    };
    for (const auto& [name, mean] : by_class) {
      if (!name.empty()) add_row(name, mean);
    }
    add_row("all", all);
    return grid;
  }

  nlohmann::json json() const {
    const auto figures = [](const semantic::PckMean& mean) {
      nlohmann::json entry{{"pairs", mean.pairs}};
      for (std::size_t i = 0; i < mean.pck.size(); ++i) entry["pck"][join(semantic::alphas[i])] = mean.pck[i];
      return entry;
    };
    nlohmann::json result = figures(all);
    for (const auto& [name, mean] : by_class) result["classes"][name] = figures(mean);
    return result;
  }

  std::string page(const std::string& title) const {
    std::string body =
        join(html::table(table()), "<h2>", worst.size(), " of ", counted(all.pairs, "pair"), ", worst first</h2>\n",
             "<p>The source, the target, and the source warped to the target. Blue matches are correct "
             "at 0.1, and orange ones wrong.\n<div class='pictures wide'>");
    for (const auto& [pck, pair] : worst) {
      body += join("<div><h3>", html::escaped(pair.files.name), "<small>PCK ", fixed(pck, 0), "</small></h3>",
                   pair.picture(), "</div>\n");
    }
    return html::page(title, body + "</div>\n");
  }
};

template <class Device>
Report evaluate(const EvalOptions& o, Settings settings, Device device) {
  semantic::DataSet data = semantic::open_data_set(o.data, splits.at(o.split));
  require(!data.pairs.empty(), o.data, " has no pairs with keypoints",
          data.has_splits ? " in its split " + o.split : "");
  require(!data.pairs[0].is_unlabelled(), o.data, " has images, but no keypoints to score");
  require(data.has_splits || o.split == "test", o.data, " has no split called ", o.split);
  data.keep_classes(o.classes);
  const semantic::Protocol protocol = o.protocol.empty() ? data.protocol : semantic::protocol_named(o.protocol);
  const Path page = Path(o.report) / "index.html";
  if (!o.report.empty()) io::make_folder(o.report);
  if (!o.report.empty()) io::require_writable(page);
  const auto network = load_for_matching(o.weights, settings, device);
  semantic::Matcher matcher(network, settings.bf16);

  Results results;
  const Progress progress(settings.show_progress, 0, std::ssize(data.pairs));
  for (const semantic::PairFiles& pair : data.pairs) {
    results.add(ScoredPair::of(pair, matcher, protocol));
    progress.update(results.all.pairs);
  }
  const std::string title = join(one_line(data.title), ", under the protocol ", name(protocol),
                                 network.aggregator ? "" : ", by raw correlation");
  if (!o.report.empty()) io::write_file(page, results.page(title));
  Report report{title + aligned(results.table()), results.json(), data.notes};
  report.json.update({{"protocol", name(protocol)}, {"method", network.aggregator ? "cats" : "raw correlation"}});
  return report;
}

}  // namespace

void add_eval(CLI::App& program) {
  const auto o = std::make_shared<EvalOptions>();
  CLI::App& command =
      add_device_command(program, "eval", "Score weights on a data set",
                         [o](Settings settings, auto device) { return evaluate(*o, settings, device); });
  command.add_option("DATASET", o->data, "The folder of SPair-71k, PF-PASCAL or PF-WILLOW, or a CSV file of pairs")
      ->required();
  add_weights(command, o->weights);
  command.add_option("--split", o->split, "Of SPair-71k or PF-PASCAL")->check(CLI::IsMember(splits));
  add_classes(command, o->classes);
  command.add_option("--protocol", o->protocol, "What alpha is a share of, instead of the data set's own rule")
      ->check(
          CLI::IsMember(std::vector<std::string>(semantic::protocol_names.begin(), semantic::protocol_names.end())));
  command.add_option("--report", o->report, "A folder for index.html, with pictures of the worst pairs");
}

}  // namespace app
