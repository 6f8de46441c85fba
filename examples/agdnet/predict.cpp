#include <memory>
#include <set>
#include <vector>

#include "agd/io/image.hpp"
#include "agd/stereo/colorize.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "matching.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;
namespace fs = std::filesystem;

/// One pair to match and where its results go. `color` may be empty.
struct Job {
  std::string left, right, out, color;
};

struct PredictOptions {
  Job paths;
  std::string weights = "paper", format = "pfm";
  stereo::Range range;
};

std::set<Path> images_in(const Path& folder) {
  const std::set<std::string> kinds{".png", ".jpg", ".jpeg", ".bmp", ".pnm", ".ppm", ".pgm", ".pbm"};
  std::set<Path> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const Path name = entry.path().filename();
    if (kinds.contains(io::extension(name)) && !name.string().starts_with('.')) names.insert(name);
  }
  require(!names.empty(), "there are no images in ", folder.string());
  return names;
}

/// Pairs the images of two folders by name.
std::vector<Job> folder_jobs(const Job& folders, const std::string& format) {
  const std::set<Path> lefts = images_in(folders.left), rights = images_in(folders.right);
  for (const Path& name : rights)
    require(lefts.contains(name), name.string(), " is in ", folders.right, " but not in ", folders.left);
  std::vector<Job> jobs;
  for (const Path& name : lefts) {
    require(rights.contains(name), name.string(), " is in ", folders.left, " but not in ", folders.right);
    const Path color = folders.color.empty() ? Path() : folders.color / Path(name).replace_extension("png");
    jobs.push_back(
        {folders.left / name, folders.right / name, folders.out / Path(name).replace_extension(format), color});
  }
  return jobs;
}

/// No result may replace an input or another result.
void require_distinct_outputs(const std::vector<Job>& jobs) {
  const auto resolved = [](const Path& path) {
    std::error_code error;  // Reading or writing the file will report it.
    const Path canonical = fs::weakly_canonical(fs::absolute(path), error);
    return error ? path : canonical;
  };
  std::set<Path> inputs, outputs;
  for (const Job& job : jobs) inputs.insert({resolved(job.left), resolved(job.right)});
  for (const Job& job : jobs) {
    for (const std::string& output : {job.out, job.color}) {
      if (output.empty()) continue;
      require(!inputs.contains(resolved(output)), "cannot write ", output, ": it is one of the inputs");
      require(outputs.insert(resolved(output)).second, "cannot write ", output, ": two results would have that name");
    }
  }
}

void run(const Job& job, const MatchViews& match) {
  const auto encode = stereo::disparity_encoder(job.out);
  require(job.color.empty() || io::extension(job.color) == ".png", "cannot write ", job.color,
          ": a picture's name must end in .png");
  io::require_writable(job.out);
  if (!job.color.empty()) io::require_writable(job.color);

  const auto left = io::read_image(job.left), right = io::read_image(job.right);
  require(left.shape() == right.shape(), "the views differ in size: ", job.left, " is ", left.size(1), "x",
          left.size(0), " and ", job.right, " is ", right.size(1), "x", right.size(0));
  const Tensor<float> disparity = match(left, right);
  io::write_file(job.out, encode(disparity));
  if (!job.color.empty()) io::write_file(job.color, io::encode_picture(stereo::colorize(disparity)));
}

Report predict(const PredictOptions& options, Settings settings) {
  const auto start = Clock::now();
  const Job& paths = options.paths;
  const bool folders = fs::is_directory(paths.left);
  require(fs::is_directory(paths.right) == folders, folders ? paths.left : paths.right, " is a folder but ",
          folders ? paths.right : paths.left, " is not; give two images or two folders");
  const std::vector<Job> jobs = folders ? folder_jobs(paths, options.format) : std::vector{paths};
  require_distinct_outputs(jobs);
  const MatchViews match = make_matcher(options.weights, options.range, settings);
  if (folders) io::make_folder(paths.out);
  if (folders && !paths.color.empty()) io::make_folder(paths.color);

  const Progress progress(settings.show_progress && folders, 0, std::ssize(jobs));
  for (Index i = 0; i < std::ssize(jobs); ++i) {
    run(jobs[i], match);
    progress.update(i + 1);
  }
  const double seconds = seconds_since(start);
  return {join("wrote ", folders ? join(jobs.size(), " maps to ") : "", paths.out, " in ", fixed(seconds, 2), " s"),
          {{"output", paths.out}, {"pairs", jobs.size()}, {"seconds", seconds}}};
}

}  // namespace

void add_predict(CLI::App& program) {
  const auto o = std::make_shared<PredictOptions>();
  CLI::App& command = add_command(program, "predict", "Turn a rectified pair, or two folders of them, into disparity",
                                  [o](Settings settings) { return predict(*o, settings); });
  constexpr Index limit = stereo::Range::limit;
  command.add_option("LEFT", o->paths.left, "The left image (PNG, JPEG, BMP or PNM), or a folder")->required();
  command.add_option("RIGHT", o->paths.right, "The right image, or a folder with the same names")->required();
  command.add_option("-o,--out", o->paths.out, "A .pfm, .png (KITTI's 16 bits) or .npy file, or a folder")->required();
  command.add_option("--color", o->paths.color, "Also write a coloured .png picture, or a folder of them");
  command.add_option("--weights", o->weights, "A safetensors file, or the shipped 'paper' or 'small'");
  add_count(command, "--min-disparity", o->range.min, -limit, limit, "The smallest disparity to search");
  add_count(command, "--max-disparity", o->range.max, -limit, limit, "Where the search ends");
  command.add_option("--format", o->format, "Of the maps in an output folder")
      ->check(CLI::IsMember({"pfm", "png", "npy"}));
}

}  // namespace app
