#include "agd/io/image.hpp"
#include "program_runner.hpp"
#include "stereo/fixtures.hpp"

namespace test {
namespace {

std::string output_of(const std::string& example, const std::string& arguments = "") {
  ProgramRunner runner(example);
  REQUIRE_MESSAGE(runner.run(arguments) == 0, runner.err);
  return runner.out;
}

double number_after(const std::string& text, const std::string& words) {
  REQUIRE_MESSAGE(contains(text, words), text);
  return std::stod(text.substr(text.find(words) + words.size()));
}

}  // namespace

TEST_CASE("the examples of the library do what they say") {
  const std::string line = output_of("gradients");
  CHECK(number_after(line, "y = ") == doctest::Approx(3).epsilon(0.01));
  CHECK(number_after(line, "x + ") == doctest::Approx(-1).epsilon(0.01));
  CHECK(number_after(output_of("tiny_network"), "left: ") < 0.7);
  CHECK(contains(output_of("new_op"), "the gradient is right"));
}

TEST_CASE("the examples of stereo find a wall") {
  const std::string weights = join('\'', small_weights, '\'');
  CHECK(std::abs(number_after(output_of("replace_sgbm", weights), "wall is ") - 20) < 0.5);

  ProgramRunner example("point_cloud");
  const Floats wall = Random(1).uniform<Floats>({48, 148, 3});
  io::write_file(example.folder / "l.png", io::encode_picture(slice(wall, 1, 0, 128)));
  io::write_file(example.folder / "r.png", io::encode_picture(slice(wall, 1, 20, 148)));
  io::write_file(example.folder / "calib.txt", "cam0=[500 0 64; 0 500 24; 0 0 1]\ndoffs=0\nbaseline=100\n");
  REQUIRE(example.run(weights + " l.png r.png calib.txt cloud.ply") == 0);
  const std::string cloud = io::read_file(example.folder / "cloud.ply");
  const auto points = static_cast<std::size_t>(number_after(cloud, "element vertex "));
  REQUIRE(points > 48 * 128 / 2);
  io::ByteReader middle{std::string_view(cloud).substr(cloud.size() - 15 * (points / 2 + 50) + 8)};
  CHECK(middle.number<float>() == doctest::Approx(2.5).epsilon(0.03));
}

TEST_CASE("each line that the docs put beside an equation stands in its file") {
  const fs::path docs = AGD_SOURCE_DIR "/docs";
  const std::string page = io::read_file(docs / "equations.md");
  int lines = 0;
  for (std::size_t at = 0; (at = page.find("| `", at + 1)) != page.npos; ++lines) {
    const std::size_t end = page.find("` | [", at), link = page.find("](", end) + 2;
    const std::string line = page.substr(at + 3, end - at - 3);
    CHECK_MESSAGE(contains(io::read_file(docs / page.substr(link, page.find(')', link) - link)), line), line);
  }
  CHECK(lines > 10);
}

}  // namespace test
