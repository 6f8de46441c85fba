// Finding pairs in list files and in the publishers' folders.

#include "agd/stereo/data_set.hpp"

#include <fstream>

#include "pairs.hpp"
#ifdef AGD_WEBP
#include <webp/encode.h>
#endif

namespace test {
namespace {

using Names = std::vector<std::string>;
using stereo::Split;

/// Empty files, which are enough for finding pairs.
struct Download {
  Folder folder;

  void touch(const Names& names) const {
    for (const std::string& name : names) {
      fs::create_directories((folder / name).parent_path());
      std::ofstream{folder / name};
    }
  }

  void touch_frame(const std::string& images, const std::string& maps, const std::string& kind = ".png") const {
    touch({images + "/left/0006" + kind, images + "/right/0006" + kind, maps + "/left/0006.pfm"});
  }

  Names open(Split split, std::string stereo::PairFiles::*field, const std::string& edition = "") const {
    Names found;
    for (const auto& pair : stereo::open_data_set(folder.path, split, edition).pairs) {
      const std::string& text = pair.*field;
      found.push_back(text.starts_with('/') ? text.substr(folder.path.string().size() + 1) : text);
    }
    return found;
  }

  Names names(Split split) const { return open(split, &stereo::PairFiles::name); }

  bool notes(const std::string& part) const {
    return std::ranges::any_of(stereo::open_data_set(folder.path, Split::scored).notes,
                               [&](const std::string& note) { return contains(note, part); });
  }
};

}  // namespace

TEST_CASE("list files are read as people and spreadsheets write them") {
  for (const char* text : {
           "\"a b/l.png\" r,1.png 't#.pfm'",
           "\xef\xbb\xbf# left right truth\r\n\r\n  'a b/l.png'   r,1.png  t#.pfm  # the first, of one\r\n \t\r\n",
           "a b/l.png\tr,1.png\tt#.pfm\t\r",
           "left,right,truth\n,,\na b/l.png , \"r,1.png\", t#.pfm,\n",
           "a b/l.png;r,1.png;t#.pfm # a comment\n",
       }) {
    INFO(std::string(text));
    CHECK(stereo::lists::parse(text) == std::vector<Names>{{"a b/l.png", "r,1.png", "t#.pfm"}});
  }
  check_error([] { stereo::lists::parse("l.png r.png t.pfm\r\n\r\nmy l.png r.png t.pfm"); },
              {"line 3", "found 4", "quotes"});
  check_error([] { stereo::lists::parse("Right,Left,Truth\nr.png,l.png,t.pfm"); }, {"line 1", "order"});
  check_error([] { stereo::lists::parse("l.png r.png"); }, {"line 1", "found 2"});
  check_error([] { stereo::lists::parse("\"l.png r.png t.pfm"); }, {"not closed"});
  check_error([] { stereo::lists::parse("# nothing\n"); }, {"no pairs"});
  check_error([] { stereo::lists::parse({"\xff\xfel\0", 4}); }, {"UTF-8"});
}

TEST_CASE_FIXTURE(Download, "a list's paths start at its folder, and its pairs get distinct names") {
  touch({"s/a/l.png", "s/ab/l.png", "s/a/m.png", "r.png", "t.pfm"});
  const auto read = [&](const std::string& second) {
    put(folder / "list", join("s\\a\\l.png r.png t.pfm\n", second, " r.png ", folder / "t.pfm"));
    return stereo::open_data_set(folder / "list", Split::training).pairs;
  };
  CHECK(read("s/a/m.png")[0].left == folder / "s/a/l.png");
  CHECK(read("s/a/m.png")[1].truth == folder / "t.pfm");
  CHECK(read("s/a/m.png")[1].name == "m");
  CHECK(read("s/ab/l.png")[1].name == "ab/l");
  check_error([&] { read("absent.png"); }, {"absent.png is missing"});
}

TEST_CASE_FIXTURE(Download, "Scene Flow is found apart or merged, with the best copy of each pair") {
  touch_frame("frames_finalpass/TEST/A/0000", "disparity/TEST/A/0000");
  touch_frame("frames_cleanpass/TEST/A/0000", "disparity/TEST/A/0000");
  touch_frame("frames_finalpass_webp/TEST/A/0000", "disparity/TEST/A/0000", ".webp");
  touch_frame("frames_finalpass_webp/TRAIN/funnyworld", "disparity/TRAIN/funnyworld", ".webp");
  touch_frame("driving_frames_cleanpass/15mm/forwards/fast", "driving_disparity/15mm/forwards/fast");
  touch_frame("m__frames_finalpass/frames_finalpass/rain", "m__disparity/disparity/rain");
  touch({"frames_finalpass/TEST/A/0000/left/._0006.png", "frames_finalpass/TEST/A/0000/right/0007.png"});
  fs::create_directory_symlink(folder.path, folder / "loop");

  const auto left = &stereo::PairFiles::left;
  CHECK(open(Split::scored, left) == Names{"frames_finalpass/TEST/A/0000/left/0006.png"});
  CHECK(open(Split::validation, left, "clean") == Names{"frames_cleanpass/TEST/A/0000/left/0006.png"});
  CHECK(open(Split::test, left, "all").size() == 2);
  CHECK(names(Split::training) ==
        Names{"TRAIN/funnyworld/left/0006", "15mm/forwards/fast/left/0006", "rain/left/0006"});
  CHECK(notes("found 3 of 35454 training pairs and 1 of 4370"));
  CHECK(notes("'clean' of 1 pair"));
  CHECK(notes("A/0000/left/0007.png"));
  CHECK(stereo::open_data_set(folder / "frames_finalpass/TEST/", Split::all).pairs[0].truth ==
        folder / "disparity/TEST/A/0000/left/0006.pfm");
}

TEST_CASE_FIXTURE(Download, "KITTI has its splits, and makes do with grey views or non-occluded truth") {
  for (const std::string name : {"000000_10.png", "000000_11.png", "000006_10.png", "000007_10.png"})
    touch({"15/training/image_2/" + name, "15/training/image_3/" + name});
  touch({"15/training/disp_occ_0/000000_10.png", "15/training/disp_noc_0/000000_10.png",
         "15/training/disp_noc_0/000006_10.png", "15/testing/image_2/000000_10.png",
         "15/testing/image_3/000000_10.png"});
  for (const std::string kind : {"colored_0", "colored_1", "image_0", "image_1", "disp_occ"})
    touch({"12/training/" + kind + "/000179_10.png"});
  for (const std::string kind : {"image_0", "image_1", "disp_occ"}) touch({"12/training/" + kind + "/000180_10.png"});

  const auto left = &stereo::PairFiles::left, truth = &stereo::PairFiles::truth;
  CHECK(open(Split::training, left) ==
        Names{"12/training/colored_0/000179_10.png", "15/training/image_2/000000_10.png"});
  CHECK(open(Split::training, truth)[1] == "15/training/disp_occ_0/000000_10.png");
  CHECK(open(Split::validation, truth) ==
        Names{"12/training/disp_occ/000180_10.png", "15/training/disp_noc_0/000006_10.png"});
  CHECK(open(Split::submitted, left) == Names{"15/testing/image_2/000000_10.png"});
  CHECK(notes("disp_occ_0/000007_10.png is missing"));
  CHECK(notes("non-occluded truth is there for 1 pair"));
}

TEST_CASE_FIXTURE(Download, "Middlebury and ETH3D are told apart, and other folders are refused") {
  check_error([&] { names(Split::all); }, {"holds no pairs", "list file"});
  for (const std::string scene :
       {"M/trainingQ/Teddy", "M/trainingH/Teddy", "M/testQ/Hoops", "two_view_training/a_1l", "z/b_2s"})
    touch({scene + "/im0.png", scene + "/im1.png"});
  check_error([&] { names(Split::all); }, {"no pairs with truth", "3 files are missing", "disp0GT.pfm"});
  touch({"M/trainingQ/Teddy/disp0GT.pfm", "M/trainingH/Teddy/disp0GT.pfm", "two_view_training_gt/a_1l/disp0GT.pfm",
         "two_view_training_gt/a_1l/mask0nocc.png", "z/b_2s/disp0GT.pfm", "z/b_2s/cameras.txt"});

  const auto pairs = stereo::open_data_set(folder.path, Split::all).pairs;
  REQUIRE(pairs.size() == 3);
  CHECK((pairs[0].benchmark == stereo::Benchmark::middlebury && pairs[0].edition == "Q"));
  CHECK((pairs[1].benchmark == stereo::Benchmark::eth3d && pairs[2].benchmark == stereo::Benchmark::eth3d));
  CHECK(pairs[1].mask == folder / "two_view_training_gt/a_1l/mask0nocc.png");
  CHECK(open(Split::all, &stereo::PairFiles::truth, "H")[0] == "M/trainingH/Teddy/disp0GT.pfm");
  CHECK(names(Split::test) == Names{"Hoops"});
  check_error([&] { names(Split::validation); }, {"no validation pairs"});
}

#ifdef AGD_WEBP
TEST_CASE("WebP is read, and refused when it is cut short") {
  const io::Raster raster = io::to_raster(Random(1).uniform<Floats>({9, 14, 3}));
  const std::vector<std::uint8_t> pixels(raster.samples.begin(), raster.samples.end());
  std::uint8_t* encoded = nullptr;
  const std::size_t size = WebPEncodeLosslessRGB(pixels.data(), 14, 9, 3 * 14, &encoded);
  const std::string bytes(encoded, encoded + size);
  WebPFree(encoded);
  CHECK(io::decode_image(bytes).samples == raster.samples);
  check_error([&] { io::decode_image(bytes.substr(0, size / 2)); }, {"WebP", "truncated"});
}
#endif

}  // namespace test
