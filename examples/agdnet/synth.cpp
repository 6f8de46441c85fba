#include <cstring>
#include <fstream>
#include <iomanip>
#include <memory>

#include "agd/io/image.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "agd/stereo/match.hpp"
#include "agd/stereo/scenes.hpp"
#include "commands.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;

struct SynthOptions {
  std::string out;
  Index count = 0, seed = 0, height = 384, width = 768, range = 192;
};

template <class Device>
Report synth(const SynthOptions& o, Settings settings, Device device) {
  const Path folder = o.out, list = folder / "list.txt";
  for (const char* part : {"list.txt", "left", "right", "disparity"}) {
    require(!std::filesystem::exists(folder / part), (folder / part).string(), " is in the way; choose another folder");
  }
  for (const char* part : {"left", "right", "disparity"}) io::make_folder(folder / part);
  const Progress progress(settings.show_progress, 0, o.count);
  std::ofstream lines(list);  // Written as it goes, so that an interrupted run leaves a data set.
  for (Index i = 0; i < o.count; ++i) {
    const stereo::Pair pair = stereo::render_scene(Random(o.seed, i), o.height, o.width, o.range, device);
    const std::string name = join(std::setfill('0'), std::setw(7), i);
    const std::string left = "left/" + name + ".png", right = "right/" + name + ".png",
                      truth = "disparity/" + name + ".pfm";
    io::write_file(folder / left, io::encode_picture(pair.left));
    io::write_file(folder / right, io::encode_picture(pair.right));
    stereo::write_disparity(folder / truth, pair.disparity);
    lines << left << ' ' << right << ' ' << truth << std::endl;
    if (!lines) fail("cannot write ", list.string(), ": ", std::strerror(errno));
    progress.update(i + 1);
  }
  return {join("wrote ", counted(o.count, "pair"), ", listed in ", list.string()),
          {{"list", list.string()}, {"pairs", o.count}}};
}

}  // namespace

void add_synth(CLI::App& program) {
  const auto o = std::make_shared<SynthOptions>();
  CLI::App& command = add_device_command(program, "synth", "Write generated pairs with their disparity",
                                         [o](Settings settings, auto device) { return synth(*o, settings, device); });
  command.add_option("DIR", o->out, "The folder for left/, right/, disparity/ and list.txt")->required();
  add_count(command, "--count", o->count, 1, 10'000'000, "How many pairs")->required()->default_str("");
  add_count(command, "--seed", o->seed, 0, std::numeric_limits<Index>::max(), "Chooses the scenes, as in training");
  add_size(command, "--size", o->height, o->width, "Of each pair");
  add_count(command, "--max-disparity", o->range, 1, stereo::Range::limit, "Most disparities lie below this");
}

}  // namespace app
