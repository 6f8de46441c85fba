#include "agd/stereo/geometry.hpp"
#include "pairs.hpp"
#include "workplace.hpp"

namespace test {

TEST_CASE("depth is the focal length times the baseline over the disparity and its offset") {
  const Floats points = stereo::points_of(Floats::full({3, 5}, 20), {500, 250, 1, 0.5, 0.1});
  CHECK(difference(slice(slice(points, 0, 2, 3), 1, 4, 5), Floats::from({1, 1, 3}, {0.015, 0.015, 2.5})) < 1e-6);
  const Floats depth = stereo::depth_of(one_row({20, -5, -9, INFINITY, NAN}), {500, 500, 0, 0, 0.1, 5});
  CHECK(depth.to_vector() == std::vector<float>{2, INFINITY, INFINITY, INFINITY, INFINITY});
}

TEST_CASE("a cloud holds the known points with their colours") {
  const Floats image = Floats::from({1, 2, 3}, {0, 0, 0, 1, 0.2, 0});
  const std::string cloud = stereo::encode_cloud(stereo::points_of(one_row({0, 25}), {50, 50, 0, 0, 1}), image);
  CHECK(contains(cloud, "element vertex 1\n"));
  std::string vertex = "end_header\n";
  io::append_bytes(vertex, std::array{0.04F, 0.F, 2.F}.data(), 3);
  CHECK(cloud.ends_with(vertex + std::string("\xff\x33\0", 3)));
}

TEST_CASE("each kind of calibration file gives the same cameras") {
  const std::string left = "500 0 30 0 0 500 20 0 0 0 1 0", right = "5e2 0 34 -50. 0 500 20 0 0 0 1 0";
  const std::string q = "1., 0., 0., -30., 0., 1., 0., -20.,\n  0., 0., 0., 5.e+02, 0., 0., 10., 40.";
  for (const std::string& text :
       {std::string("\xef\xbb\xbf") +
            "cam0=[500 0 30; 0 500 20; 0 0 1]\r\ndoffs = 4\r\n# baseline=9\r\nbaseline=100\r\n",
        join("P0: ", right, "\nP1: ", right, "\nP2: ", left, "\nP3: ", right, '\n'),
        join("calib_time: 09-Jan-2012 13:57:47\nP_rect_02: ", left, "\nS_03: 1 2\nP_rect_03: ", right),
        join("%YAML:1.0\n---\nQ: !!opencv-matrix\n   rows: 4\n   cols: 4\n   dt: d\n   data: [ ", q, " ]\n"),
        join(R"({"Q": {"type_id": "opencv-matrix", "rows": 4, "cols": 4, "dt": "d", "data": [)", q, "]}}"),
        join(R"({"Q": {"cols": 4, "data": [)", q, R"(], "dt": "d", "rows": 4, "type_id": "opencv-matrix"}})"),
        join("<P1 type_id=\"opencv-matrix\"><rows>3</rows><data>\n", left, "</data></P1>\n",
             "<P2 type_id=\"opencv-matrix\"><rows>3</rows><data>\n", right, "</data></P2>\n")}) {
    const stereo::Calibration c = stereo::parse_calibration(text);
    INFO(text);
    CHECK(Values{c.focal_x, c.focal_y, c.centre_x, c.centre_y, c.baseline, c.offset} ==
          Values{500, 500, 30, 20, 0.1, 4});
  }
  const std::string both = join("P0: ", left, "\nP1: 500 0 30 -250 0 500 20 0 0 0 1 0\nP2: ", left, "\nP3: ", right);
  CHECK(stereo::parse_calibration(both, /*grey=*/true).baseline == 0.5);
  const std::string sized_kitti = join("S_rect_02: 60 40\nP_rect_02: ", left, "\nP_rect_03: ", right);
  CHECK(stereo::parse_calibration(sized_kitti).resized(20, 30).focal_x == 250);
  CHECK((stereo::parse_calibration(both).suits(40, 60) && !stereo::parse_calibration(both).suits(20, 30)));
  const std::string camera = "cam0=[500 0 30; 0 500 20; 0 0 1]\ndoffs=4\n";
  check_error([&] { stereo::parse_calibration(camera); }, {"baseline", "missing"});
  check_error([&] { stereo::parse_calibration(camera + "baseline=57,8"); }, {"baseline", "decimal points"});
  check_error([&] { stereo::parse_calibration(camera + "baseline=5\nbaseline=6"); }, {"twice"});
  const auto sized = stereo::parse_calibration(camera + "baseline=100\nwidth=60\nheight=40");
  CHECK(Values{sized.resized(20, 30).focal_x, sized.resized(20, 30).offset} == Values{250, 2});
  check_error([&] { sized.resized(30, 30); }, {"60x40", "30x30"});
}

TEST_CASE_FIXTURE(Workplace, "predict writes depth, a cloud, the confidence and the right view's map") {
  const std::string predict = "predict l.png r.png --weights w -o d.pfm --depth z.pfm ";
  check_failure(predict, {"--calib"});
  check_failure(predict + "--focal 500", {"--baseline"});
  check_failure(predict + "--calib l.png", {"l.png", "not text"});
  check_failure("predict l.png r.png --weights w -o d.pfm --depth z.png --focal 500 --baseline 100",
                {"z.png", "metres"});
  REQUIRE(run(predict + "--focal 500 --baseline 0.1 --cloud c.ply --confidence c.pfm --right-disparity r.pfm") == 0);
  const auto map = [&](const char* name) { return stereo::read_disparity(folder / name); };
  CHECK(difference(map("z.pfm"), 50 / map("d.pfm")) < 1e-6);
  CHECK(contains(io::read_file(folder / "c.ply"), "element vertex 1000\n"));
  CHECK((min(map("c.pfm")).item() >= 0 && max(map("c.pfm")).item() <= 1));
  CHECK(map("r.pfm").shape() == Shape{20, 50});
}

}  // namespace test
