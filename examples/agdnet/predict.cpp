#include <memory>
#include <set>
#include <vector>

#include "agd/stereo/pair_files.hpp"
#include "agd/train/loader.hpp"
#include "matching.hpp"
#include "products.hpp"
#include "progress.hpp"

namespace app {
namespace {

using namespace agd;
namespace fs = std::filesystem;

/// One pair to match and where its results go.
struct Job {
  std::string left, right, calibration;
  Outputs outputs;
};

struct PredictOptions {
  Job paths;
  std::string weights = "paper", format = "pfm";
  stereo::Request request;
  double focal = 0, baseline = 0;
};

std::set<Path> images_in(const Path& folder) {
  std::set<Path> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (io::is_image_name(entry)) names.insert(entry.path().filename());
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
    Job& job = jobs.emplace_back(Job{folders.left / name, folders.right / name, folders.calibration, {}});
    for (int product = 0; product < product_count; ++product) {
      const char* extension = fixed_extension(product);
      if (folders.outputs[product].empty()) continue;
      job.outputs[product] =
          folders.outputs[product] / Path(name).replace_extension(extension != nullptr ? extension : format);
    }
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
  if (!jobs[0].calibration.empty()) inputs.insert(resolved(jobs[0].calibration));
  for (const Job& job : jobs) {
    for (const std::string& output : job.outputs) {
      if (output.empty()) continue;
      require(!inputs.contains(resolved(output)), "cannot write ", output, ": it is one of the inputs");
      require(outputs.insert(resolved(output)).second, "cannot write ", output, ": two results would have that name");
    }
  }
}

bool is_grey(const Tensor<float>& image) {
  return std::ranges::equal(slice(image, 2, 0, 1).to_vector(), slice(image, 2, 2, 3).to_vector());
}

stereo::Calibration calibration_for(const PredictOptions& options, const Tensor<float>& left) {
  const Index height = left.size(0), width = left.size(1);
  const std::string& file = options.paths.calibration;
  if (!file.empty()) return stereo::read_calibration(file, is_grey(left)).resized(height, width);
  return {options.focal, options.focal, double(width - 1) / 2, double(height - 1) / 2, options.baseline};
}

stereo::Estimate run(const Job& job, const stereo::Pair& views, const PredictOptions& options, Settings settings,
                     const stereo::Matcher& matcher) {
  for (int product = 0; product < product_count; ++product) {
    if (job.outputs[product].empty()) continue;
    require_fitting_name(product, job.outputs[product]);
    io::require_writable(job.outputs[product]);
  }
  const stereo::Calibration calibration = calibration_for(options, views.left);
  stereo::Request request = options.request;
  request.confidence = !job.outputs[confidence_map].empty();
  request.right_view = !job.outputs[right_map].empty();
  const auto is_png = [&](int product) { return io::extension(job.outputs[product]) == ".png"; };
  if (!request.min && (is_png(disparity_map) || is_png(right_map))) request.min = 0;  // It holds nothing below.
  stereo::Estimate estimate = matcher(views.left, views.right, request);
  if (!calibration.suits(views.left.size(0), views.left.size(1))) {
    estimate.warnings.emplace_back("the calibration seems to be for images of another size, which makes depths wrong");
  }
  for (std::string& warning : estimate.warnings) {
    warning = join(job.left, ": ", warning);
    warn(settings, warning);
  }
  Outputs files;  // All are encoded before any is written.
  for (int product = 0; product < product_count; ++product) {
    const std::string& path = job.outputs[product];
    try {
      if (!path.empty()) files[product] = encode_product(product, path, views.left, estimate, calibration);
    } catch (const Error& error) {
      fail("cannot write ", path, ": ", error.what());
    }
  }
  for (int product = 0; product < product_count; ++product) {
    if (!files[product].empty()) io::write_file(job.outputs[product], files[product]);
  }
  return estimate;
}

Report predict(const PredictOptions& options, Settings settings) {
  const auto start = Clock::now();
  const Job& paths = options.paths;
  const bool folders = fs::is_directory(paths.left);
  require(fs::is_directory(paths.right) == folders, folders ? paths.left : paths.right, " is a folder but ",
          folders ? paths.right : paths.left, " is not; give two images or two folders");
  require(!paths.outputs[disparity_map].empty(), "the name after --out is empty");
  require((paths.outputs[depth_map].empty() && paths.outputs[point_cloud].empty()) || !paths.calibration.empty() ||
              options.focal > 0,
          "depth needs --calib, or --focal and --baseline");
  const std::vector<Job> jobs = folders ? folder_jobs(paths, options.format) : std::vector{paths};
  require_distinct_outputs(jobs);

  train::Loader<stereo::Pair> loader(threads() > 1 ? 1 : 0);  // Decodes a pair while the one before is matched.
  const auto request = [&](const Job& job) {
    loader.request([job] { return stereo::read_views({"", job.left, job.right, ""}); });
  };
  request(jobs[0]);
  const stereo::Matcher matcher = load_matcher(options.weights, settings);
  for (const std::string& output : paths.outputs) {
    if (folders && !output.empty()) io::make_folder(output);
  }

  Report report{"", {{"output", paths.outputs[disparity_map]}, {"pairs", jobs.size()}}};
  const Progress progress(settings.show_progress && folders, 0, std::ssize(jobs));
  std::string searched;
  std::vector<std::string> warnings;
  for (Index i = 0; i < std::ssize(jobs); ++i) {
    if (i + 1 < std::ssize(jobs)) request(jobs[i + 1]);
    const stereo::Estimate estimate = run(jobs[i], loader.take(), options, settings, matcher);
    warnings.insert(warnings.end(), estimate.warnings.begin(), estimate.warnings.end());
    progress.update(i + 1);
    if (folders) continue;
    report.json.update({{"min_disparity", estimate.range.min},
                        {"max_disparity", estimate.range.max},
                        {"reduction", estimate.reduction}});
    searched = join(", with disparities from ", estimate.range.min, " to ", estimate.range.max,
                    estimate.reduction > 1 ? join(", matched at 1/", estimate.reduction, " of the size") : "");
  }
  const double seconds = seconds_since(start);
  report.json.update({{"seconds", seconds}, {"warnings", warnings}});
  report.text = join("wrote ", folders ? counted(std::ssize(jobs), "map") + " to " : "", paths.outputs[disparity_map],
                     " in ", fixed(seconds, 2), " s", searched);
  return report;
}

}  // namespace

void add_predict(CLI::App& program) {
  const auto o = std::make_shared<PredictOptions>();
  CLI::App& command = add_command(program, "predict", "Turn a rectified pair, or two folders of them, into disparity",
                                  [o](Settings settings) { return predict(*o, settings); });
  Outputs& out = o->paths.outputs;
  command.add_option("LEFT", o->paths.left, "The left image (PNG, JPEG, WebP, BMP or PNM), or a folder")->required();
  command.add_option("RIGHT", o->paths.right, "The right image, or a folder with the same names")->required();
  command.add_option("-o,--out", out[disparity_map], "A .pfm, .png (KITTI's 16 bits) or .npy file, or a folder")
      ->required();
  command.add_option("--color", out[color_picture], "Also write a coloured .png picture");
  command.add_option("--confidence", out[confidence_map], "Also write how far to trust each pixel, from 0 to 1");
  command.add_option("--right-disparity", out[right_map], "Also write the right view's map");
  command.add_option("--depth", out[depth_map], "Also write the depth");
  command.add_option("--cloud", out[point_cloud], "Also write coloured points, as .ply");
  auto* file =
      command.add_option("--calib", o->paths.calibration, "KITTI's, Middlebury's or OpenCV's calibration file");
  auto* focal = command.add_option("--focal", o->focal, "Instead, the focal length in pixels")->excludes(file);
  auto* baseline = command.add_option("--baseline", o->baseline, "And the distance between the cameras")->needs(focal);
  for (CLI::Option* length : {focal->needs(baseline), baseline}) length->check(CLI::PositiveNumber)->default_str("");
  command.add_option("--weights", o->weights, "A file of ours or PyTorch's, or the shipped 'paper' or 'small'");
  add_range(command, o->request, "a coarse pass chooses");
  command.add_flag("--cross-check", o->request.cross_check,
                   "Leave out the pixels on which the two views' maps disagree");
  command.add_flag_callback(
      "--no-survey", [o] { o->request.survey = false; }, "Skip the coarse pass and its warnings");
  command.add_option("--format", o->format, "Of the maps in an output folder")
      ->check(CLI::IsMember({"pfm", "png", "npy"}));
}

}  // namespace app
