#pragma once

// Each parser that we wrote, with well-formed inputs to start from. On any bytes it must return or throw `Error`.

#include <map>
#include <string>
#include <vector>

#include "agd/io/exif.hpp"
#include "agd/io/netpbm.hpp"
#include "agd/io/pytorch.hpp"
#include "agd/semantic/point_files.hpp"
#include "agd/stereo/calibration.hpp"
#include "agd/stereo/list_file.hpp"

namespace fuzz {

struct Parser {
  void (*parse)(std::string_view);
  std::vector<std::string> seeds;
};

inline std::map<std::string, Parser> parsers() {
  using namespace agd;
  using namespace std::string_literals;
  const io::Archive<float> archive{{{"a", Tensor<float>::ones({2, 3})}, {"b", Tensor<float>::ones({})}}, {{"k", "v"}}};
  const auto recorded = [](const char* name) { return io::read_file(join(AGD_SOURCE_DIR "/tests/data/", name)); };
  const std::string projection = ": 700 0 600 -380 0 700 180 0 0 0 1 0\n";
  return {
      {"pfm", {[](std::string_view bytes) { io::decode_pfm(bytes); }, {io::encode_pfm(Tensor<float>::ones({2, 3}))}}},
      {"pnm",
       {[](std::string_view bytes) { io::decode_pnm(bytes); },
        {"P1 3 1 101", "P2 2 1 9 3 4", "P4 3 1\n\xa0", "P5\n# note\n1 1 999\n\1\2", "P6 1 1 255\nabc"}}},
      {"exif",
       {[](std::string_view bytes) {
          io::turned_upright({2, 3, 1, 255}, io::jpeg_orientation(bytes));
        },
        {"\xff\xd8\xff\xe1\0\x1e"s + "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\6\0\0"s}}},
      {"safetensors",
       {[](std::string_view bytes) { io::decode_safetensors(bytes); },
        {io::encode_safetensors(archive), io::encode_safetensors(archive, io::Storage::fp16)}}},
      {"pickle",
       {[](std::string_view bytes) { io::decode_weights(bytes); }, {recorded("legacy.pth"), recorded("zipped.pth")}}},
      {"calibration",
       {[](std::string_view text) { stereo::parse_calibration(text).resized(300, 400).check(); },
        {"cam0=[900 0 200; 0 900 150; 0 0 1]\ndoffs=3\nbaseline=170\nwidth=400\nheight=300\n",
         "P_rect_02: 700 0 600 0 0 700 180 0 0 0 1 0\nS_rect_02: 400 300\nP_rect_03" + projection,
         "Q: !!opencv-matrix\n  data: [1, 0, 0, -200, 0, 1, 0, -150, 0, 0, 0, 900, 0, 0, 9, 0]\n"}}},
      {"list",
       {[](std::string_view text) {
          std::vector<stereo::PairFiles> pairs;
          for (const auto& row : stereo::lists::parse(text)) pairs.push_back({"", row[0], row[1], row[2]});
          stereo::lists::name_pairs(pairs);
        },
        {"left,right,truth\r\na/l.png,r.png,t.pfm\r\n", "# note\n'a b/l.png' r.png t.png\nc/l.png\tr.png\tt.png\n"}}},
      {"csv",
       {[](std::string_view text) {
          if (!text.starts_with('s')) semantic::decode_points(text);
          if (text.starts_with('s')) semantic::decode_pairs(text, AGD_SOURCE_DIR);
        },
        {"x;y\r\n\"1,5\";22\r\n",
         "source,target,source_x,source_y,target_x,target_y\nREADME.md,README.md,1;2,3;4,5;6,7;88\n"}}}};
}

}  // namespace fuzz
