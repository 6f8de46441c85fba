#include <memory>

#include "agd/io/image.hpp"
#include "agd/stereo/colorize.hpp"
#include "agd/stereo/metrics.hpp"
#include "agd/stereo/scenes.hpp"
#include "matching.hpp"

namespace app {
namespace {

using namespace agd;

struct DemoOptions {
  std::string out = "demo", weights = "paper";
  Index height = 256, width = 512, seed = 6;
};

Report demo(const DemoOptions& options, Settings settings) {
  constexpr Index range = 64;                     // Near things can reach beyond it.
  constexpr std::uint64_t unseen_stream = ~0ULL;  // Training numbers its scenes from 0.
  const stereo::Matcher estimate = load_matcher(options.weights, settings);
  const Path folder = options.out, picture = folder / "side-by-side.png";
  io::make_folder(folder);
  const stereo::Pair scene =
      stereo::render_scene(Random(options.seed, unseen_stream), options.height, options.width, range);

  const auto start = Clock::now();
  const Tensor<float> disparity = estimate(scene.left, scene.right, {.max = 2 * range, .survey = false}).disparity;
  const double seconds = seconds_since(start);

  const stereo::ColorScale scale = stereo::fit_color_scale(scene.disparity);
  const auto views = concat({scene.left, scene.right}, 1);
  const auto maps = concat({stereo::colorize(disparity, scale), stereo::colorize(scene.disparity, scale)}, 1);
  io::write_file(folder / "left.png", io::encode_picture(scene.left));
  io::write_file(folder / "right.png", io::encode_picture(scene.right));
  io::write_file(picture, io::encode_picture(concat({views, maps}, 0)));

  const stereo::Scores scores = stereo::score(disparity, scene.disparity);
  return {join("matched a generated ", options.width, 'x', options.height, " pair in ", fixed(seconds, 2),
               " s: mean error ", fixed(scores.epe, 2), " px, ", fixed(scores.d1, 1), "% outliers (D1)\n",
               picture.string(), " shows both views, and below them the estimate and the truth"),
          {{"picture", picture.string()}, {"seconds", seconds}, {"epe", scores.epe}, {"d1", scores.d1}}};
}

}  // namespace

void add_demo(CLI::App& program) {
  const auto o = std::make_shared<DemoOptions>();
  CLI::App& command = add_command(program, "demo", "Render a pair, match it, and picture the result beside the truth",
                                  [o](Settings settings) { return demo(*o, settings); });
  command.add_option("--out", o->out, "The folder for the pictures");
  command.add_option("--weights", o->weights, "A file of ours or PyTorch's, or the shipped 'paper' or 'small'");
  add_size(command, "--size", o->height, o->width, "Of the pair");
  add_count(command, "--seed", o->seed, 0, std::numeric_limits<Index>::max(), "Chooses the scene");
}

}  // namespace app
