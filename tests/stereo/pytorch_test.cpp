// PyTorch's checkpoints, which tests/record_checkpoints.py wrote.

#include "agd/io/pytorch.hpp"

#include "workplace.hpp"

namespace test {

TEST_CASE_FIXTURE(Workplace, "PyTorch's checkpoints give the model's tensors, also through convert") {
  for (const std::string name : {"zipped", "legacy"}) {
    REQUIRE(run(join("convert '" AGD_SOURCE_DIR "/tests/data/", name, ".pth' out.safetensors")) == 0);
    CHECK(contains(err, "another model"));
    const auto tensors = io::read_safetensors(folder / "out.safetensors").tensors;
    CHECK(tensors.size() == 5);
    CHECK(difference(tensors.at("turned"), Floats::from({3, 3}, {1, 5, 9, 2, 6, 10, 3, 7, 11})) == 0);
    CHECK(difference(tensors.at("parameter"), Floats::from({4}, {8, 9, 10, 11})) == 0);
    CHECK(difference(tensors.at("half"), Floats::full({}, -1.5)) == 0);
    CHECK(difference(tensors.at("integers"), Floats::from({2}, {-3, 70000})) == 0);
    CHECK(tensors.at("empty").shape() == Shape{0, 2});
  }
  check_failure("predict l.png r.png -o d.pfm --weights '" AGD_SOURCE_DIR "/tests/data/zipped.pth'", {"no AGDNet"});
  check_failure("convert out.safetensors out.safetensors", {"one of the inputs"});
  REQUIRE(run("convert w out.safetensors") == 0);
  CHECK(all_values(stereo::load_network(folder / "out.safetensors")) == all_values(tiny_network()));
  io::Archive<float> lacking = stereo::to_archive(tiny_network());
  lacking.tensors.erase("dres0.0.0.weight");
  io::write_file(folder / "w", io::encode_safetensors(lacking));
  check_failure("convert w out.safetensors", {"dres0.0.0.weight", "missing"});
}

TEST_CASE("a checkpoint of PyTorch's that is cut short is refused") {
  Random random(1);
  for (const char* name : {"/tests/data/zipped.pth", "/tests/data/legacy.pth"}) {
    const std::string whole = io::read_file(join(AGD_SOURCE_DIR, name));
    for (int trial = 0; trial < 500; ++trial)
      check_error([&] { io::decode_weights(whole.substr(0, random.integer(0, std::ssize(whole) - 1))); }, {" is "});
  }
}

TEST_CASE("real data: PyTorch's checkpoints of each type and protocol") {
  const fs::path folder = real_data("checkpoints");
  if (folder.empty()) {
    MESSAGE("skipped: AGD_DATA has no checkpoints");
    return;
  }
  Index files = 0;
  double total = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!io::extension(entry).starts_with(".pt")) continue;
    ++files;
    for (const auto& stored : io::decode_file(entry, io::decode_weights<double>).tensors)
      total += sum(stored.second).item();
  }
  CHECK(files == 33);
  CHECK(total == doctest::Approx(598.0773621973451).epsilon(1e-12));  // As PyTorch reads them.
}

}  // namespace test
