// `agdnet train` and `agdnet synth`, as a user runs them.

#include "agd/stereo/scenes.hpp"
#include "agd/train/batches.hpp"
#include "pairs.hpp"
#include "workplace.hpp"

namespace test {
namespace {

struct TrainingPlace : Workplace {
  const std::string train = "train data/list.txt --weights w --batch 3 --crop 16x32 --max-disparity 16 ";

  TrainingPlace() { REQUIRE(run("synth data --count 5 --size 24x48 --max-disparity 16 --seed 3") == 0); }

  std::string file(const std::string& name) const { return io::read_file(folder / name); }

  std::vector<nlohmann::json> log(const std::string& name) const {
    std::istringstream lines(file(name + "/log.jsonl"));
    std::vector<nlohmann::json> entries;
    for (std::string line; std::getline(lines, line);) entries.push_back(nlohmann::json::parse(line));
    return entries;
  }
};

}  // namespace

TEST_CASE_FIXTURE(TrainingPlace, "synth writes the scenes that training sees") {
  const stereo::Pair scene = stereo::render_scene(Random(3, 4), 24, 48, 16);
  CHECK(difference(io::read_image(folder / "data/right/0000004.png"), scene.right) < 1e-6);
  CHECK(difference(stereo::read_disparity(folder / "data/disparity/0000004.pfm"), scene.disparity) == 0);
  check_failure("synth data --count 1", {"list.txt", "in the way"});
}

TEST_CASE_FIXTURE(TrainingPlace, "a killed run resumes to the same bits") {
  const std::string whole =
      train + "--steps 60 --save-every 3 --average 0.9 --validate data/list.txt --validate-every 25 --out ";
  REQUIRE(run(whole + "a") == 0);
  for (const char* signal : {"KILL", "TERM"}) {
    const std::string name = signal;
    put(folder / "stop",
        join("\"$@\" & until grep -qs '\"step\":8' ", name, "/log.jsonl; do :; done; kill -", name, " $!; wait $!"));
    CHECK(run(whole + name, "sh stop") != 0);
    CHECK(contains(err, "stopped and saved") == (name == "TERM"));
    REQUIRE(run("train data/list.txt --resume --out " + name) == 0);
    for (const char* made : {"/weights.safetensors", "/best.safetensors", "/log.jsonl"})
      CHECK(file(name + made) == file(join('a', made)));
  }
  CHECK(contains(file("a/index.html"), "D1"));
}

TEST_CASE_FIXTURE(TrainingPlace, "a corrupt sample, a full disk and other pairs each stop a run and lose nothing") {
  REQUIRE(run(train + "--steps 12 --out a") == 0);
  const std::string picture = file("data/left/0000002.png");
  put(folder / "data/left/0000002.png", picture.substr(0, 99));
  CHECK(run(train + "--steps 12 --out b") == 1);
  CHECK(contains(err, "0000002.png"));
  put(folder / "data/left/0000002.png", picture);

  const std::string checkpoint = file("b/checkpoint.safetensors");
  CHECK(run("train data/list.txt --resume --out b", "ulimit -f 200;") == 1);
  CHECK(file("b/checkpoint.safetensors") == checkpoint);
  check_failure("train synthetic --resume --out b", {"another DATASET", "5 pairs"});
  check_failure("train data/list.txt --resume --out b --recipe finetune", {"another --recipe"});
  check_failure("train data/list.txt --resume --out b --model small", {"another --model"});
  {
    const auto lock = io::lock_folder(folder / "b");
    check_failure("train data/list.txt --resume --out b", {"in use"});
  }
  REQUIRE(run("train data/list.txt --resume --out b") == 0);
  CHECK(file("b/weights.safetensors") == file("a/weights.safetensors"));
}

TEST_CASE_FIXTURE(TrainingPlace, "truth that is of no use ends a run") {
  put_pair(folder.path, "l.png", "r.png", "");
  put(folder / "far.txt", "l.png r.png d.pfm");
  check_failure(train + "--out a --validate far.txt", {"d.pfm"});
  put(folder / "d.pfm", "?");
  check_failure(train + "--out a --validate far.txt", {"d.pfm"});
  put_map(folder / "d.pfm", Floats::full({24, 96}, 300));
  CHECK(run("train far.txt --weights w --batch 1 --crop 16x32 --max-disparity 16 --steps 3 --out a") == 1);
  CHECK(contains(err, "--max-disparity"));
  CHECK(log("a").at(0).at("loss").is_null());
}

TEST_CASE_FIXTURE(TrainingPlace, "a config file sets what the flags leave open") {
  put(folder / "c.toml",
      "\xef\xbb\xbf# A test\r\nrecipe = \"sceneflow\"\r\nepochs = 4\r\nrate = 9\r\n\r\ndrops = [0.25, 0.5]\r\n"
      "weight_decay=0.1  # Some\r\nmuon = true\r\nout = \"<b> c\"\r\n");
  REQUIRE(run(train + "--config c.toml --rate 0.004") == 0);
  Values rates;
  for (const auto& entry : log("<b> c")) rates.push_back(entry.at("rate"));
  CHECK(rates == Values{0.004, 0.002, 0.001, 0.001});
  CHECK(contains(file("<b> c/checkpoint.safetensors"), "optimizer.momentum"));
  CHECK(!contains(file("<b> c/index.html"), "<b>"));
  REQUIRE(run(train + "--config c.toml --steps 2 --out shorter") == 0);
  CHECK(log("shorter").size() == 2);
  for (const auto& [text, cause] :
       {std::pair{"rat = 1", "rat"}, {"rate = 1\nrate = 2", "rate"}, {"steps = many", "--steps"}}) {
    put(folder / "c.toml", text);
    check_failure(train + "--out d --config c.toml", {"c.toml", cause});
  }
}

#ifdef AGD_MPIRUN
TEST_CASE_FIXTURE(TrainingPlace, "two ranks of MPI match one, and one that fails ends the job") {
  const std::string two = "timeout 60 '" AGD_MPIRUN "' --allow-run-as-root --oversubscribe -n 2";
  const std::string steps = train + "--steps 4 --rate 1e-5 --precision fp32 --threads 1 --json --out ";
  REQUIRE(run(steps + "one") == 0);
  REQUIRE(run(steps + "two", two) == 0);
  CHECK(nlohmann::json::parse(out).at("ranks") == 2);
  for (int step = 0; step < 4; ++step) {
    CHECK(log("two").at(step).at("loss") == doctest::Approx(log("one").at(step).at("loss")).epsilon(1e-4));
  }
  const auto gradients = [&](const std::string& name) {
    return io::read_safetensors(folder / name / "checkpoint.safetensors")
        .tensors.at("optimizer.mean.dres2.conv1.0.0.weight");
  };
  CHECK(max(abs(gradients("two") - gradients("one"))).item() < 0.02 * max(abs(gradients("one"))).item());

  // A pair that the second rank meets, and not in the first step.
  agd::train::Epochs epochs(5, 3, 0);
  const std::set first{epochs.item(0), epochs.item(1), epochs.item(2), epochs.item(3)};
  const Index late = first.contains(epochs.item(4)) ? epochs.item(5) : epochs.item(4);
  REQUIRE(!first.contains(late));
  const std::string name = join("data/left/000000", late, ".png"), picture = file(name);
  put(folder / name, "?");
  CHECK(run(steps + "cut", two) == 1);
  CHECK(contains(err, name));
  CHECK(fs::exists(folder / "cut/weights.safetensors"));
  put(folder / name, picture);
  REQUIRE(run(steps + "cut --resume") == 0);
  CHECK(log("cut").at(3).at("loss") == doctest::Approx(log("one").at(3).at("loss")).epsilon(1e-4));
}
#endif

}  // namespace test
