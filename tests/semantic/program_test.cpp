// The program `cats`, as users run it.

#include "agd/io/hub.hpp"
#include "agd/semantic/data_set.hpp"
#include "agd/semantic/weights.hpp"
#include "program_runner.hpp"

namespace test::cats_program {

/// The source shows the target's content 32 pixels further right and 16 higher. `resnet` has random weights.
struct Place : ProgramRunner {
  const std::string train = "train pairs.csv --weights resnet --layers 0,1 --batch 2 --precision fp32 --json ";

  Place() : ProgramRunner("cats") {
    const Floats scene = upsample(Random(1).uniform<Floats>({34, 36, 3}), {272, 288, 3});
    fs::create_directory(folder / "images");
    io::write_file(folder / "images/t.png", io::encode_picture(slice(slice(scene, 0, 0, 256), 1, 32, 288)));
    io::write_file(folder / "images/s.png", io::encode_picture(slice(slice(scene, 0, 16, 272), 1, 0, 256)));
    io::write_file(folder / "pairs.csv",
                   "images/s.png,images/t.png,132,84,100,100,<b>\nimages/t.png,images/s.png,60,90,92,74,<b>\n"
                   "images/t.png,images/s.png,200,200,130,130,<b>\n");
    static const std::string resnet = [] {
      nn::seed_weights(0);
      io::Archive<float> archive;
      io::store_state(resnet::Network<Floats>(18, 6).state(), archive);
      return io::encode_safetensors(archive);
    }();
    io::write_file(folder / "resnet", resnet);
  }

  nlohmann::json result(const std::string& arguments, const std::string& before = "") {
    REQUIRE_MESSAGE(run(arguments, before) == 0, err);
    return nlohmann::json::parse(out);
  }
  std::string file(const std::string& name) const { return io::read_file(folder / name); }
  Floats tensor(const std::string& name, const std::string& key) const {
    return io::read_safetensors(folder / name).tensors.at(key);
  }
};

TEST_CASE_FIXTURE(Place, "cats: a shifted copy gives the flow's sign and direction, and eval scores it") {
  io::write_file(folder / "points.csv", "x,y\n100,120.5\n,7\n");
  io::write_file(folder / "big.png",
                 io::encode_picture(upsample(io::read_image(folder / "images/s.png"), {512, 768, 3})));
  const std::string match = "match big.png images/t.png --weights resnet --json ";
  check_failure(match + "--points points.csv", {"points.csv", "line 3"});
  io::write_file(folder / "points.csv", "x,y\n100,120.5\nNaN,NaN\n");
  const auto points = result(match + "--points points.csv --flow f.npy --picture p.png").at("points");
  CHECK(contains(err, "raw correlation"));
  CHECK(std::abs(points[0]["source"][0].get<double>() - 3 * 132) < 6);
  CHECK(std::abs(points[0]["source"][1].get<double>() - 2 * 104.5) < 4);
  CHECK(points[1].is_null());
  CHECK(contains(file("f.npy"), "(2, 16, 16, )"));
  CHECK(io::read_image(folder / "p.png").shape() == Shape{384, 576 + 2 * 384, 3});
  io::write_file(folder / "points.csv", "300,10\n");
  check_failure(match + "--points points.csv", {"(300, 10)", "outside the target"});
  check_failure(match + "--picture big.png", {"one of the inputs"});
  check_failure("match big.png big.png --weights timm/resnet50.a1_in1k", {"hf download"}, "HF_HUB_CACHE=none");
  check_failure("match big.png big.png --weights " AGD_SOURCE_DIR "/weights/agdnet-small.safetensors",
                {"agdnet-small", "neither"});

  io::Archive<float> gated = io::read_safetensors(folder / "resnet");
  gated.tensors["layer1.0.se.fc1.weight"] = Floats::ones({4});
  io::write_file(folder / "gated", io::encode_safetensors(gated));
  check_failure("match big.png big.png --weights gated", {"layer1.0.se.fc1.weight"});

  const auto scores = result("eval pairs.csv --weights resnet --report r --json");
  CHECK(scores["pck"]["0.05"] == 75);
  CHECK(scores["classes"]["<b>"]["pairs"] == 2);
  CHECK(!contains(file("r/index.html"), "<b>"));
  check_failure("eval images --weights resnet", {"no keypoints"});
}

TEST_CASE_FIXTURE(Place, "cats: training learns, keeps a frozen backbone, and gives the backbone its own rate") {
  const std::string stem = "feature_extraction.backbone.conv1.weight";
  const auto report = result(train + "--no-augment --no-swap --steps 8 --validate pairs.csv --out a");
  CHECK(report.at("loss") < 0.8 * nlohmann::json::parse(file("a/log.jsonl").substr(0, file("a/log.jsonl").find('\n')))
                                      .at("loss")
                                      .get<double>());
  CHECK(report.at("validation_pck") == result("eval pairs.csv --weights a/best.safetensors --json")["pck"]["0.1"]);
  CHECK(difference(tensor("a/weights.safetensors", stem), tensor("resnet", "conv1.weight")) == 0);
  CHECK(tensor("a/weights.safetensors", "feature_extraction.backbone.fc.weight").shape() == Shape{1000, 512});
  CHECK(!semantic::load_network(folder / "a/checkpoint.safetensors").config.swap);
  check_failure(train + "--resume --no-residual --out a", {"--no-residual"});
  check_failure("train pairs.csv --weights a/weights.safetensors --layers 0,2 --out b", {"--layers", "[0,1]"});

  // Adam's first step is as long as the rate.
  result(train + "--recipe paper --no-swap --steps 1 --rate 0.01 --weight-decay 0 --out c");
  CHECK(max(abs(tensor("c/weights.safetensors", stem) - tensor("resnet", "conv1.weight"))).item() ==
        doctest::Approx(0.001).epsilon(1e-6));
  CHECK(max(abs(tensor("c/weights.safetensors", "decoder.blocks.0.norm1.bias"))).item() ==
        doctest::Approx(0.01).epsilon(1e-5));
}

TEST_CASE_FIXTURE(Place, "cats: a run on plain images resumes to the same bits, and two ranks match one") {
  const std::string warps = train +
                            "images --no-swap --no-multi-level --backbone-share 0.5 --frozen-share 0 --steps 3 "
                            "--save-every 1 --threads 1 --out ";
  const auto whole = result(warps + "whole");
  const std::string picture = file("images/t.png");
  io::write_file(folder / "images/t.png", "?");
  CHECK(run(warps + "cut") == 1);
  io::write_file(folder / "images/t.png", picture);
  result(warps + "cut --resume");
  CHECK((file("cut/weights.safetensors") == file("whole/weights.safetensors")));
#ifdef AGD_MPIRUN
  const auto shared = result(warps + "two", "timeout 100 '" AGD_MPIRUN "' --allow-run-as-root --oversubscribe -n 2");
  CHECK(shared.at("loss") == doctest::Approx(whole.at("loss")).epsilon(0.01));
#endif
}

TEST_CASE("real data: PF-WILLOW, and ImageNet's ResNet-50") {
  const fs::path willow = real_data("pf-willow"), weights = io::find_hub_weights("timm/resnet50.a1_in1k");
  if (willow.empty()) {
    MESSAGE("skipped: AGD_DATA has no pf-willow");
    return;
  }
  const auto pairs = semantic::open_data_set(willow, semantic::Split::test).pairs;
  CHECK(pairs.size() == 900);
  CHECK(pairs.at(0).source.points.size() == 10);
  if (weights.empty()) {
    MESSAGE("skipped: timm/resnet50.a1_in1k is not downloaded");
    return;
  }
  const Floats duck = io::resize_antialiased(io::read_image(willow / "duck(S)/060_0005.png"), 224, 224);
  const Floats logits = semantic::load_resnet(weights).classify(imagenet::normalize(reshape(duck, {1, 224, 224, 3})));
  CHECK(difference(slice(logits, 1, 95, 100), Floats::from({1, 5}, {-9.24387F, -8.56245F, 6.37862F, -5.62754F,
                                                                    -7.66620F})) < 1e-4);  // PyTorch's; 97 is a drake.
}

}  // namespace test::cats_program
