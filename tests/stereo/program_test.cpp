// The agdnet program, run as a user runs it.

#include "agd/io/image.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "agd/stereo/match.hpp"
#include "workplace.hpp"

namespace test {

TEST_CASE_FIXTURE(Workplace, "predict writes what the library computes, in each format") {
  const Floats expected =
      stereo::match(tiny_network(), io::read_image(folder / "l.png"), io::read_image(folder / "r.png"), {4, 36});
  const std::string predict = "predict l.png r.png --weights w --min-disparity 4 --max-disparity 036 -o ";
  REQUIRE(run(predict + "d.pfm --color c.png --json") == 0);
  CHECK(nlohmann::json::parse(out).at("pairs") == 1);
  CHECK(difference(stereo::read_disparity(folder / "d.pfm"), expected) == 0);
  CHECK(io::read_image(folder / "c.png").shape() == Shape{20, 50, 3});
  REQUIRE(run(predict + "d.PNG --quiet --threads 1") == 0);
  CHECK((out + err).empty());
  CHECK(max(abs(stereo::read_disparity(folder / "d.PNG") - expected)).item() <= 1 / 512.F);
  REQUIRE(run(predict + "d.npy --threads 3") == 0);
  CHECK(io::read_file(folder / "d.npy") == io::encode_npy(expected));
}

TEST_CASE_FIXTURE(Workplace, "predict turns two folders into a third") {
  for (const std::string side : {"l", "r"}) {
    fs::create_directory(folder / side);
    for (const char* name : {"a.png", "b.png"}) fs::copy(folder / (side + ".png"), folder / side / name);
  }
  io::write_file(folder / "l/._a.png", "what macOS leaves behind");
  REQUIRE(run("predict l r -o maps --color pictures --weights w") == 0);
  CHECK(stereo::read_disparity(folder / "maps/b.pfm").shape() == Shape{20, 50});
  CHECK(fs::exists(folder / "pictures/a.png"));
  check_failure("predict l r -o l --format png --weights w", {"one of the inputs"});
  fs::remove(folder / "r/b.png");
  check_failure("predict l r -o more --weights w", {"b.png"});
}

TEST_CASE_FIXTURE(Workplace, "bad input gives one line that names the cause, and no file") {
  io::write_file(folder / "cut.png", io::read_file(folder / "l.png").substr(0, 500));
  io::write_file(folder / "text.png", "not a picture");
  io::write_file(folder / "small.png", io::encode_picture(Floats::ones({4, 6, 3})));
  auto misfit = stereo::to_archive(tiny_network());
  misfit.tensors["classif1.2.weight"] = Floats::ones({2});
  io::write_file(folder / "misfit", io::encode_safetensors(misfit));

  const std::string rest = " r.png --weights w -o d.pfm";
  check_failure("predict absent.png" + rest, {"absent.png", "No such file"});
  check_failure("predict 'two\nlines.png'" + rest, {"lines.png"});
  check_failure("predict cut.png" + rest, {"cut.png", "truncated"});
  check_failure("predict text.png" + rest, {"text.png", "not a PNG"});
  check_failure("predict small.png" + rest, {"small.png", "6x4", "50x20"});
  check_failure("predict l.png" + rest + " --color absent/c.png", {"absent/c.png"});
  check_failure("predict l.png" + rest + " --max-disparity 0", {"minimum"});
  check_failure("predict l.png" + rest + " --device cuda", {"CUDA"}, "CUDA_VISIBLE_DEVICES=");
  check_failure("predict l.png" + rest + " --device gpu", {"cpu, cuda or cuda:N"});
  check_failure("predict l.png" + rest + " --threads 0", {"--threads"});
  check_failure("predict l.png" + rest, {"d.pfm", "too large"}, "ulimit -f 1;");
  check_failure("predict l.png r.png -o d.pfm --weights misfit", {"misfit", "classif1.2.weight"});
  check_failure("predict l.png r.png -o d.pfm --weights l.png", {"l.png", "not a safetensors"});
  check_failure("predict l.png r.png --weights w -o absent/d.pfm", {"absent/d.pfm", "No such file"});
  check_failure("predict l.png r.png --weights w -o d.jpg", {"d.jpg", ".pfm"});
  check_failure("predict l.png r.png --weights w -o ./l.png", {"one of the inputs"});
  check_failure("predict ." + rest, {"is a folder"});
  check_failure("predict /dev/stdin" + rest, {"pipe"}, "cat l.png |");
  check_failure("train synthetic --out run --frozen-share 20", {"from 0 to 1"});
  check_failure("bench infer --size 16", {"HEIGHTxWIDTH"});
  check_failure("train synthetic --out run --crop 20x32", {"multiples of 16"});
  check_failure("train synthetic --out run --resume", {"checkpoint"});
  check_failure("", {"command"});
}

TEST_CASE_FIXTURE(Workplace, "train repeats bit for bit, keeps an old run, and resumes") {
  const std::string train = "train synthetic --weights w --steps 3 --batch 2 --crop 16x32 --max-disparity 16 --out ";
  REQUIRE(run(train + "a --json") == 0);
  CHECK(nlohmann::json::parse(out).at("steps") == 3);
  REQUIRE(run(train + "b --save-every 1") == 0);
  const std::string weights = io::read_file(folder / "a/weights.safetensors");
  CHECK(weights == io::read_file(folder / "b/weights.safetensors"));
  CHECK(weights != io::read_file(folder / "w"));
  check_failure(train + "a", {"already holds a run"});
  check_failure("train synthetic --out a --resume --steps 9", {"--steps"});
  REQUIRE(run("train synthetic --out a --resume") == 0);
  CHECK(weights == io::read_file(folder / "a/weights.safetensors"));
  REQUIRE(run("train synthetic --out a --resume --storage fp16") == 0);
  CHECK(fs::file_size(folder / "a/weights.safetensors") < weights.size() * 0.6);
  REQUIRE(run("train synthetic --out a --resume") == 0);
  CHECK(fs::file_size(folder / "a/weights.safetensors") < weights.size() * 0.6);
}

TEST_CASE_FIXTURE(Workplace, "a run that cannot start frees its folder, and one that diverges says so") {
  const std::string train = "train synthetic --weights w --out a --batch 1 --max-disparity 16 --crop ";
  CHECK(run(train + "16x16") == 1);
  CHECK(run(train + "16x32 --steps 30 --rate 1e30 --save-every 1") == 1);
  CHECK(contains(err, "diverged"));
  check_failure("predict l.png r.png -o d.pfm --weights a/weights.safetensors", {"not finite"});
}

TEST_CASE_FIXTURE(Workplace, "bench and demo report in JSON") {
  REQUIRE(run("bench train --size 32x32 --max-disparity 16 --runs 1 --profile --json") == 0);
  const auto bench = nlohmann::json::parse(out);
  CHECK(bench.at("seconds") > 0);
  CHECK(bench.at("peak_rss_mb") > 27);
  CHECK(bench.at("profile").at("layers").at("conv dres0.0.0, backward") > 0);
  REQUIRE(run("demo --json") == 0);
  CHECK(nlohmann::json::parse(out).at("epe") < 0.7);
  CHECK(io::read_image(folder / "demo/side-by-side.png").shape() == Shape{512, 1024, 3});
}

}  // namespace test
