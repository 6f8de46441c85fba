#include "agd/semantic/match.hpp"

#include <memory>

#include "agd/io/npy.hpp"
#include "agd/semantic/picture.hpp"
#include "agd/semantic/point_files.hpp"
#include "commands.hpp"

namespace app {
namespace {

using namespace agd;
using semantic::Point;

struct MatchOptions {
  std::string source, target, weights, flow, points, picture;
};

/// Those of the file, or else a lattice of five by five.
std::vector<Point> target_points(const MatchOptions& o, Point size) {
  std::vector<Point> points;
  if (o.points.empty()) {
    for (const auto [y, x] : indices<2>({5, 5}))
      points.push_back(Point{double(x + 1), double(y + 1)} * size * (1.0 / 6));
    return points;
  }
  return io::decode_file(o.points, [&](std::string_view bytes) {
    points = semantic::decode_points(bytes);
    for (const Point p : points) {
      if (!is_absent(p)) require_inside(p, size, "the target " + o.target);
    }
    return points;
  });
}

/// A table in which each point keeps its row, even if it is absent.
Report carried(const std::vector<Point>& points, const Tensor<float>& flow, const semantic::Images& images) {
  Report report{"target_x,target_y,source_x,source_y", {{"points", nlohmann::json::array()}}};
  for (const Point p : points) {
    if (is_absent(p)) {
      report.text += "\n,,,";
      report.json["points"].push_back(nullptr);
      continue;
    }
    const Point q = carry(flow, p, semantic::size_of(images.target), semantic::size_of(images.source));
    report.text += join('\n', fixed(p.x, 2), ',', fixed(p.y, 2), ',', fixed(q.x, 2), ',', fixed(q.y, 2));
    report.json["points"].push_back({{"target", {p.x, p.y}}, {"source", {q.x, q.y}}});
  }
  return report;
}

template <class Device>
Report match(const MatchOptions& o, Settings settings, Device device) {
  if (!o.flow.empty()) io::require_output(o.flow, ".npy", {o.source, o.target});
  if (!o.picture.empty()) io::require_output(o.picture, ".png", {o.source, o.target});
  const semantic::Images images{io::read_image(o.source), io::read_image(o.target)};
  const std::vector<Point> points = target_points(o, semantic::size_of(images.target));
  const auto network = load_for_matching(o.weights, settings, device);
  const Tensor<float> flow = semantic::Matcher(network, settings.bf16).flow(images.source, images.target);
  if (!o.flow.empty()) io::write_file(o.flow, io::encode_npy(flow));
  if (!o.picture.empty()) {
    io::write_file(o.picture,
                   io::encode_picture(draw_matches(images, flow, marks_at(points, semantic::size_of(images.target)))));
  }
  Report report = carried(points, flow, images);
  report.json["method"] = network.aggregator ? "cats" : "raw correlation";
  return report;
}

}  // namespace

void add_match(CLI::App& program) {
  const auto o = std::make_shared<MatchOptions>();
  CLI::App& command = add_device_command(program, "match", "Find where points of the target lie in the source",
                                         [o](Settings settings, auto device) { return match(*o, settings, device); });
  command.add_option("SOURCE", o->source, "The image in which to find the points")->required();
  command.add_option("TARGET", o->target, "The image in which they are given")->required();
  add_weights(command, o->weights);
  command.add_option("--points", o->points, "A CSV file of x,y in the target's pixels, instead of a lattice");
  command.add_option("--flow", o->flow, "Write the network's output, 2 x 16 x 16, as .npy");
  command.add_option("--picture", o->picture, "Write the matches and the warped source as .png");
}

}  // namespace app
