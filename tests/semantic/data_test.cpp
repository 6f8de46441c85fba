// Data sets, users' files, PCK and training samples.

#include "agd/semantic/data_set.hpp"
#include "agd/semantic/samples.hpp"
#include "folders.hpp"

namespace test::cats_data {

using namespace semantic;
using Points = std::vector<Point>;

/// Writes files below a fresh folder.
struct Files : Folder {
  fs::path place(const std::string& name) const {
    fs::create_directories((path / name).parent_path());
    return path / name;
  }
  void text(const std::string& name, const std::string& content) const { io::write_file(place(name), content); }
  void image(const std::string& name) const { text(name, io::encode_picture(Floats::ones({40, 60, 3}))); }

  /// The matrices' values run down their columns.
  void matlab(const std::string& name,
              const std::map<std::string, std::pair<std::size_t, std::vector<float>>>& matrices) const {
    mat_t* file = Mat_CreateVer(place(name).c_str(), nullptr, MAT_FT_MAT5);
    for (auto [key, matrix] : matrices) {
      std::array dims{matrix.first, matrix.second.size() / matrix.first};
      matvar_t* variable =
          Mat_VarCreate(key.c_str(), MAT_C_SINGLE, MAT_T_SINGLE, 2, dims.data(), matrix.second.data(), 0);
      Mat_VarWrite(file, variable, MAT_COMPRESSION_ZLIB);
      Mat_VarFree(variable);
    }
    Mat_Close(file);
  }
};

TEST_CASE_FIXTURE(Files, "cats: SPair-71k's layout") {
  text("Layout/large/val.txt", "01-a-b:cat\r\n");
  text("PairAnnotation/val/01-a-b:cat.json", R"({"category": "cat", "src_imname": "a.jpg", "trg_imname": "b.jpg",
    "src_bndbox": [1, 2, 30, 40], "trg_bndbox": [5, 6, 7, 8], "src_kps": [[1, 2], null], "trg_kps": [[3, 4], [5, 6]]})");
  image("JPEGImages/cat/a.jpg");
  check_error([&] { open_data_set(path, Split::validation); }, {"no file", "b.jpg"});
  image("JPEGImages/cat/b.jpg");
  const DataSet data = open_data_set(path, Split::validation);
  CHECK(data.protocol == Protocol::spair);
  CHECK(data.pairs.at(0).target.points == Points{{3, 4}});
  CHECK(data.pairs[0].source.box_or_points().high == Point{30, 40});
  CHECK(open_data_set(path, Split::test).pairs.empty());
}

TEST_CASE_FIXTURE(Files, "cats: PF-PASCAL's layout keeps the points that both images have") {
  text("train_pairs.csv", "source_image,target_image,class,flip\nx/JPEGImages/a.jpg,x/JPEGImages/b.jpg,8,1\n");
  image("JPEGImages/a.jpg");
  image("JPEGImages/b.jpg");
  matlab("Annotations/cat/a.mat", {{"kps", {3, {1, NAN, 3, 4, NAN, 6}}}, {"bbox", {1, {1, 2, 30, 35}}}});
  matlab("Annotations/cat/b.mat", {{"kps", {3, {NAN, 8, 9, NAN, 11, 12}}}});
  check_error([&] { open_data_set(path, Split::training); }, {"line 2", "b.mat", "bbox"});
  matlab("Annotations/cat/b.mat", {{"kps", {3, {NAN, 8, 9, NAN, 11, 12}}}, {"bbox", {1, {0, 0, 9, 9}}}});
  const PairFiles pair = open_data_set(path, Split::training).pairs.at(0);
  CHECK(pair.source.points == Points{{3, 6}});
  CHECK(pair.target.points == Points{{9, 12}});
  CHECK(pair.source.box_or_points().high == Point{30, 35});
  CHECK(pair.mirrored);
}

TEST_CASE_FIXTURE(Files, "cats: PF-WILLOW's layout, with and without its list") {
  image("car(G)/a.png");
  CHECK(open_data_set(path, Split::training).pairs.at(0).is_unlabelled());
  for (const std::string name : {"car(G)/a", "car(G)/b", "duck(S)/a", "duck(S)/b", "duck(S)/c"}) {
    image(name + ".png");
    matlab(name + ".mat", {{"pts_coord", {2, {1, 2, 3, float(name.back() - 'a')}}}});
  }
  DataSet data = open_data_set(path, Split::test);
  CHECK(data.pairs.size() == 2 + 6);
  CHECK(data.pairs[0].target.points == Points{{1, 2}, {3, 1}});
  data.keep_classes({"duck"});
  CHECK(data.pairs.size() == 6);
  check_error([&] { data.keep_classes({"dog"}); }, {"class dog"});
  const std::string whole = io::read_file(path / "car(G)/a.mat");
  text("car(G)/a.mat", whole.substr(0, whole.size() - 9));
  check_error([&] { open_data_set(path, Split::test); }, {"a.mat", "truncated"});
  check_error([&] { open_data_set(path / "duck(S)", Split::test); }, {"annotations"});

  std::string list = "imageA,imageB\nPF-dataset/car(G)/b.png,PF-dataset/car(G)/a.png";
  for (int i = 0; i < 40; ++i) list += join(',', i);
  text("test_pairs_pf.csv", list);
  const PairFiles pair = open_data_set(path, Split::test).pairs.at(0);
  CHECK(pair.source.points.at(9) == Point{9, 19});
  CHECK(pair.target.points.at(0) == Point{20, 30});
}

TEST_CASE_FIXTURE(Files, "cats: a user's pairs, however a spreadsheet saves them") {
  image("in/a, \"1\".png");
  image("b.png");
  const auto open = [&](const std::string& content) {
    text("pairs.csv", content);
    return open_data_set(path / "pairs.csv", Split::test).pairs;
  };
  const std::string a = R"("in/a, ""1"".png")", names = "source,target,source_x,source_y,target_x,target_y\n";
  for (const std::string& content :
       {join(names, a, ",b.png,1.5,2,3,4\n", a, ",b.png,,,9,9\n", a, ",b.png,5,6,7,8\n", a, ",b.png,-1,-1,-1,-1"),
        join(a, ", b.png, 1.5, 2, 3, 4,,\r\r", a, ",b.png,5,6,7,8,,\r,,,,,\r"),
        join("\xef\xbb\xbfsep=;\r\nTarget;Source;Note;Source X;Source Y;Target X;Target Y\r\nb.png;", a,
             ";x;1,5;2;3;4\r\nb.png;", a, ";;5;6;7;8\r\n"),
        join("source_image\ttarget_image\tclass\tXA\tYA\tXB\tYB\n", a,
             "\tb.png\t1\t1.5;5;NaN\t2;6;NaN\t3;7;1\t4;8;1\n")}) {
    INFO(content);
    const auto pairs = open(content);
    REQUIRE(pairs.size() == 1);
    CHECK(pairs[0].source.points == Points{{1.5, 2}, {5, 6}});
    CHECK(pairs[0].target.points == Points{{3, 4}, {7, 8}});
  }
  check_error([&] { open(names + "b.png,c.png,1,2,3,4"); }, {"pairs.csv", "line 2", "c.png"});
  check_error([&] { open(names + "b.png,b.png,1,2,3,four"); }, {"line 2", "'four'"});
  check_error([&] { open(names + "b.png,b.png,1,5,2,3,4"); }, {"7 cells"});
  check_error([&] { open(names + "b.png,b.png,1,2,3"); }, {"line 2", "1 x and 0 y"});
  check_error([&] { open("source,target,x,y,u,v\n"); }, {"source_x"});
  check_error([&] { read_images(open(names + "b.png,b.png,1,2,30,55").at(0)); }, {"(30, 55)", "40 high"});
  CHECK(decode_points("name;Y;X\neye;2,5;1\n") == Points{{1, 2.5}});
  CHECK(decode_points("# eyes\n1  2\n3 4\n") == Points{{1, 2}, {3, 4}});
  const Points kept = decode_points("id,x,y\np,1,2\n,,\n#3,3,4\n,,\n");
  REQUIRE(kept.size() == 3);
  CHECK(is_absent(kept[1]));
  CHECK(open("b.png,b.png,1;2;3,1;2;3,1;2;3,1;2;3").at(0).source.points.size() == 3);
  check_error([] { decode_points("\"1,234\",5"); }, {"ambiguous"});
  check_error([] { decode_points("1,5,2,5\n"); }, {"4 cells"});
}

TEST_CASE("cats: each protocol has its length, and padding never changes PCK") {
  const Images images{Floats::zeros({128, 512, 3}), Floats::zeros({256, 256, 3})};
  const Floats flow = stack(std::vector{Floats::ones({16, 16}), Floats::zeros({16, 16})});
  PairFiles pair{"pair", "", {.path = "", .box = Box{{0, 0}, {400, 64}}}, {}};
  pair.add({232, 50}, {100.9, 100});  // In the frame this one is hit,
  pair.add({392, 60}, {180, 100});    // and this one missed by 20.
  for (int padding = 0; padding < 2; ++padding) {
    for (const auto& [protocol, length] : {std::pair{Protocol::spair, 200.0},
                                           {Protocol::pf_pascal, 256},
                                           {Protocol::pf_willow, 80},
                                           {Protocol::pf_willow_published, 197}}) {
      CHECK(relative_errors(flow, pair, images, protocol) == Values{0, 20 / length});
    }
    pair.add({-1, -1}, {-1, -1});
    pair.add({NAN, NAN}, {3, 3});
  }
  PckMean mean;
  mean.add({0.1, 0.12, 1, 1});
  mean.add({0.01});
  CHECK(mean.pck == Pck{50, 62.5, 75});
}

TEST_CASE("cats: changes of colour") {
  const auto changed = [](const auto& change) {
    const Floats image = Floats::from({1, 2, 3}, {200, 100, 50, 10, 130, 10}) / 255;
    change(image);
    return map([](float value) { return std::rint(255 * value); }, image).to_vector();
  };
  using Levels = std::vector<float>;
  CHECK(changed(colors::make_grey) == Levels{124, 124, 124, 80, 80, 80});
  CHECK(changed(colors::posterize) == Levels{192, 96, 48, 0, 128, 0});
  CHECK(changed(colors::solarize) == Levels{55, 100, 50, 10, 125, 10});
  CHECK(changed(colors::equalize) == Levels{255, 0, 255, 0, 255, 0});
  CHECK(changed([](auto& image) { colors::shift_hue(image, 1.F / 3); }) == Levels{50, 200, 100, 10, 10, 130});
  CHECK(changed([](auto& image) { colors::shift_hue(image, -1.F / 6); }) == Levels{200, 50, 150, 130, 130, 10});
  CHECK(changed([](auto& image) { colors::sharpen(image, 0.2F, 1); }) == Levels{255, 64, 98, 0, 166, 0});
}

/// Red is x and green is y, so a pixel tells where it came from.
Floats coordinates() {
  const Floats ramp = broadcast_to(Floats::arange(256) / 255, {256, 256});
  return stack(std::vector{ramp, transpose(ramp), 0 * ramp}, 2);
}

TEST_CASE("cats: keypoints follow crops and mirrors") {
  Random random(1);
  for (int trial = 0; trial < 8; ++trial) {
    const Annotated side{"", {{60, 200}, {130, 90}}};
    const Framed framed = frame(coordinates(), side.points, random_crop(side, frame_size, random), trial % 2 == 1);
    for (int i = 0; i < 2; ++i) {
      const Point at = framed.points[i].pixel();
      CHECK(std::abs(255 * framed.image(at.y, at.x, 0) - side.points[i].x) < 1.6);
      CHECK(std::abs(255 * framed.image(at.y, at.x, 1) - side.points[i].y) < 1.6);
    }
  }
}

TEST_CASE("cats: the truth of a random warp leads to the same spot of the image") {
  Random random(2);
  Index known = 0;
  for (int trial = 0; trial < 4; ++trial) {
    const Sample sample = warped_sample(coordinates(), 16, random);
    for (const auto [row, column] : indices<2>({16, 16})) {
      const Point offset{sample.truth(0, row, column), sample.truth(1, row, column)};
      const Point from = Point{double(column) + 0.5, double(row) + 0.5} * 16, to = (from + offset * 16).pixel();
      if (offset == Point{}) continue;
      ++known;
      for (int c = 0; c < 2; ++c)
        CHECK(255 * std::abs(sample.target(from.y, from.x, c) - sample.source(to.y, to.x, c)) < 2.5);
    }
  }
  CHECK(known > 400);
}

}  // namespace test::cats_data
