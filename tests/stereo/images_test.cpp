#include "agd/io/image.hpp"
#include "agd/stereo/disparity_file.hpp"
#include "fixtures.hpp"
#include "other_stb.hpp"

namespace test {
namespace {

using namespace std::string_literals;

Floats read_bytes_as_image(const std::string& bytes) {
  const Folder folder;
  io::write_file(folder / "image", bytes);
  return io::read_image(folder / "image");
}

/// A smooth picture of 11 by 21 pixels.
std::vector<std::uint8_t> ramp(int channels) {
  std::vector<std::uint8_t> samples;
  for (const auto [y, x, c] : indices<3>({11, 21, channels})) samples.push_back(5 * y + 4 * x + 30 * c);
  return samples;
}

Floats ramp_as_rgb(int channels) {
  const auto stored = Tensor<std::uint8_t>::from({11, 21, channels}, ramp(channels)).clone<float>() / 255;
  return broadcast_to(slice(stored, 2, 0, channels < 3 ? 1 : 3), {11, 21, 3});
}

}  // namespace

TEST_CASE("PNG, BMP and JPEG decode to the right pixels") {
  for (const int channels : {1, 2, 3, 4}) {
    CHECK(difference(read_bytes_as_image(stb_encode("png", 11, 21, channels, ramp(channels))), ramp_as_rgb(channels)) ==
          0);
  }
  CHECK(difference(read_bytes_as_image(stb_encode("bmp", 11, 21, 3, ramp(3))), ramp_as_rgb(3)) == 0);
  CHECK(difference(read_bytes_as_image(stb_encode("jpg", 11, 21, 3, ramp(3))), ramp_as_rgb(3)) < 0.015);
  CHECK(difference(read_bytes_as_image(io::encode_picture(ramp_as_rgb(3))), ramp_as_rgb(3)) == 0);
}

TEST_CASE("every kind of PNM decodes to the right pixels") {
  const Floats grey = broadcast_to(Floats::from({1, 2, 1}, {0.25, 1}), {1, 2, 3});
  for (const std::string& bytes :
       {"P5 2 1 4\n\1\4"s, "P5\r\n# a comment\r\n2 1\r\n4\r\n\1\4"s, "P5 2 1 1032\n\1\2\4\10"s,
        "P2\n2 1\n100\n25\n100"s, "P3 2 1 4 1 1 1 4 4 4\n"s, "P6 2 1 40\n\n\n\n((("s}) {
    CHECK(difference(read_bytes_as_image(bytes), grey) == 0);
  }
  CHECK(io::decode_pnm("P1 3 2\n101\n0 0 1").samples == std::vector<std::uint16_t>{0, 1, 0, 1, 1, 0});
  CHECK(io::decode_pnm("P4 3 2\n\xa0\x20").samples == std::vector<std::uint16_t>{0, 1, 0, 1, 1, 0});
  check_error([] { io::decode_pnm("P5 1 1 4\n\5"); }, {"exceeds"});
  check_error([] { io::decode_pnm("P5 one 1 4\n\1"); }, {"width"});
}

TEST_CASE("a file that is cut anywhere is refused") {
  std::vector<std::string> files{"P6 21 11 255\n" + std::string(std::size_t{3} * 21 * 11, 'x')};
  for (const char* format : {"png", "bmp", "jpg"}) files.push_back(stb_encode(format, 11, 21, 3, ramp(3)));
  for (const std::string& bytes : files) {
    const std::size_t padding = bytes.starts_with("BM") ? 1 : 0;
    for (std::size_t size = 0; size + padding < bytes.size(); ++size) {
      CHECK_THROWS_AS(io::decode_image(std::string_view(bytes).substr(0, size)), Error);
    }
    check_error([&] { read_bytes_as_image(bytes.substr(0, bytes.size() - 20)); }, {"image", "truncated"});
  }
}

TEST_CASE("damaged, foreign and oversized images are refused with the cause") {
  std::string png = stb_encode("png", 11, 21, 3, ramp(3));
  png[png.size() - 14] ^= 1;
  check_error([&] { read_bytes_as_image(png); }, {"CRC"});
  check_error([] { read_bytes_as_image("hello"); }, {"not a PNG, JPEG, WebP, BMP or PNM"});
  check_error([] { read_bytes_as_image(""); }, {"empty"});
  check_error([] { read_bytes_as_image("P5 30000 30000 255\n"); }, {"limit"});
  check_error([] { io::read_image("no such file.png"); }, {"no such file.png", "No such file"});
}

TEST_CASE("PFM has its bottom row first, in either byte order") {
  const Floats map = Floats::from({2, 1}, {1, 2});
  CHECK(io::encode_pfm(map) == "Pf\n1 2\n-1\n\0\0\0\x40\0\0\x80\x3f"s);
  CHECK(difference(io::decode_pfm(io::encode_pfm(map)), map) == 0);
  CHECK(difference(io::decode_pfm("Pf\n1 2\n0.5\n\x40\0\0\0\x3f\x80\0\0"s), map) == 0);
  check_error([] { io::decode_pfm("Pf\n1 2\n-1\n1234567"); }, {"truncated"});
}

TEST_CASE("NPY is what NumPy documents") {
  const std::string bytes = io::encode_npy(transpose(Floats::from({2, 1}, {1, 2})));
  CHECK(bytes.starts_with("\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2, ), }"s));
  CHECK(bytes.substr(126) == " \n\0\0\x80\x3f\0\0\0\x40"s);
}

TEST_CASE("a KITTI PNG holds 256 times the disparity, and refuses what does not fit") {
  const std::string bytes = stereo::encode_kitti(Floats::from({1, 4}, {0, 1.5, 200.25, INFINITY}));
  CHECK(stb_decode_rgb16(bytes) == std::vector<std::uint16_t>{1, 1, 1, 384, 384, 384, 51264, 51264, 51264, 0, 0, 0});
  CHECK(stereo::decode_kitti(bytes).to_vector() == std::vector<float>{1 / 256.F, 1.5, 200.25, INFINITY});
  for (const float beyond : {-1.F, 300.F})
    check_error([&] { stereo::encode_kitti(Floats::full({1, 1}, beyond)); }, {".pfm"});
  check_error([] { stereo::decode_kitti(stb_encode("png", 11, 21, 1, ramp(1))); }, {"16 bits"});
}

TEST_CASE("a write replaces the file whole or leaves it alone") {
  const Folder folder;
  io::write_file(folder / "file", "old");
  io::PendingFile(folder / "file").write("abandoned");
  CHECK(io::read_file(folder / "file") == "old");
  CHECK(folder.files() == 1);
  fs::create_symlink("file", folder / "link");
  io::write_file(folder / "link", "new");
  CHECK(io::read_file(folder / "file") == "new");
  check_error([&] { io::write_file(folder / "absent/file", ""); }, {"absent/file", "No such file"});
  check_error([&] { io::write_file(folder.path, ""); }, {"folder"});
}

TEST_CASE("a JPEG is turned as its EXIF tag says, in either byte order") {
  using namespace std::string_literals;
  const std::string jpeg = stb_encode("jpg", 11, 21, 3, ramp(3));
  const Floats stored = read_bytes_as_image(jpeg);
  // From EXIF's table: where the first and the last pixel of the first stored row are shown, as {bottom, right}.
  const std::array<std::array<Index, 4>, 8> corners{
      {{0, 0, 0, 1}, {0, 1, 0, 0}, {1, 1, 1, 0}, {1, 0, 1, 1}, {0, 0, 1, 0}, {0, 1, 1, 1}, {1, 1, 0, 1}, {1, 0, 0, 0}}};
  for (char tag = 1; tag <= 8; ++tag) {
    for (const std::string& tiff : {"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + tag + "\0\0"s,
                                    "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + tag + "\0\0\0"s}) {
      const Floats shown = read_bytes_as_image("\xff\xd8\xff\xe1\0\x1e"s + "Exif\0\0"s + tiff + jpeg.substr(2));
      REQUIRE(shown.shape() == (tag < 5 ? Shape{11, 21, 3} : Shape{21, 11, 3}));
      const auto& at = corners[tag - 1];
      const Index bottom = shown.size(0) - 1, right = shown.size(1) - 1;
      for (Index c = 0; c < 3; ++c) {
        CHECK(shown(at[0] * bottom, at[1] * right, c) == stored(0, 0, c));
        CHECK(shown(at[2] * bottom, at[3] * right, c) == stored(0, 20, c));
      }
    }
  }
}

TEST_CASE("a replaced file keeps its permissions") {
  const Folder folder;
  io::write_file(folder / "private", "old");
  fs::permissions(folder / "private", fs::perms::owner_read | fs::perms::owner_write);
  io::write_file(folder / "private", "new");
  CHECK(fs::status(folder / "private").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

}  // namespace test
