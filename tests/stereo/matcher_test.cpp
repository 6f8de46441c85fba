#include "agd/stereo/matcher.hpp"

#include "agd/io/memory_limit.hpp"
#include "agd/stereo/eigen.hpp"
#include "agd/stereo/match.hpp"
#include "agd/stereo/opencv.hpp"
#include "other_stb.hpp"
#include "pairs.hpp"
#include "workplace.hpp"

namespace test {
namespace {

using stereo::Layout;

/// Random pixels of 8 bits, [5, 7, 3].
Tensor<std::uint8_t> random_bytes(int seed, bool grey) {
  const Floats values = Random(seed).uniform<Floats>({5, 7, grey ? 1 : 3}, 0, 255.9);
  return broadcast_to(values, {5, 7, 3}).clone<std::uint8_t>();
}

/// Lays pixels out as a camera would, from the bottom row up and with three stray bytes after each, and reads them.
template <class T>
Floats read_back(const Tensor<std::uint8_t>& rgb, Layout layout, const std::vector<int>& sources, float scale) {
  std::string bytes;
  for (const auto [y, x] : indices<2>(rgb.shape())) {
    for (const int source : sources) {
      const auto sample = static_cast<T>(source < 0 ? 1 : float(rgb(4 - y, x, source)) * scale);
      io::append_bytes(bytes, &sample, 1);
    }
    if (x == 6) bytes += "???";
  }
  const Index stride = std::ssize(bytes) / 5;
  return stereo::Image(reinterpret_cast<const T*>(bytes.data() + 4 * stride), 7, 5, layout, {-stride}).rgb();
}

}  // namespace

TEST_CASE("an image is read in any layout, type and stride") {
  const std::vector<std::pair<Layout, std::vector<int>>> layouts{
      {Layout::grey, {0}},           {Layout::grey_alpha, {0, -1}}, {Layout::rgb, {0, 1, 2}},
      {Layout::rgba, {0, 1, 2, -1}}, {Layout::bgr, {2, 1, 0}},      {Layout::bgra, {2, 1, 0, -1}}};
  for (const auto& [layout, sources] : layouts) {
    const auto rgb = random_bytes(1, sources.size() < 3);
    const Floats expected = rgb.clone<float>() / 255;
    CHECK(difference(read_back<std::uint8_t>(rgb, layout, sources, 1), expected) < 1e-7);
    CHECK(difference(read_back<std::uint16_t>(rgb, layout, sources, 257), expected) < 1e-7);
    CHECK(difference(read_back<float>(rgb, layout, sources, 1.F / 255), expected) < 1e-6);
  }
}

TEST_CASE("a buffer that cannot be right is refused") {
  std::vector<float> values(100);
  check_error([&] { stereo::Image(values.data(), 10, 10, Layout::grey, {10}); }, {"bytes"});
  check_error([&] { stereo::Image(values.data(), 0, 10, Layout::grey); }, {"0x10"});
  check_error([&] { stereo::Image(static_cast<float*>(nullptr), 10, 10, Layout::grey); }, {"null"});
  const stereo::Image image(values.data(), 10, 10, Layout::grey), other(values.data(), 9, 10, Layout::grey);
  const stereo::Matcher matcher(tiny_network());
  check_error([&] { matcher.match_into({values.data(), 9, 10}, image, image); }, {"9x10", "10x10"});
  check_error([&] { matcher(image, other); }, {"9x10", "10x10"});
  values[50] = NAN;
  check_error([&] { matcher(image, image); }, {"a view holds NaN"});
}

TEST_CASE("a matcher writes into a buffer, a cv::Mat or an Eigen matrix, and leaves the gaps alone") {
  const Floats left = random_bytes(1, true).clone<float>() / 255, right = random_bytes(2, true).clone<float>() / 255;
  const Floats expected = stereo::match(tiny_network(), left, right, {0, 16});
  const stereo::Matcher matcher(tiny_network());

  const Floats padded = Floats::full({5, 9}, -1);
  matcher.match_into({padded.data(), 7, 5, {9 * sizeof(float)}}, left, right, {.max = 16});
  CHECK(difference(padded, concat({expected, Floats::full({5, 2}, -1)}, 1)) == 0);

  const Floats joined = concat({left, right}, 1);
  const cv::Mat both(5, 14, CV_32FC3, joined.data());
  cv::Mat floats(5, 7, CV_32FC1), sixteenths;
  const cv::Mat l = both.colRange(0, 7), r = both.colRange(7, 14);
  matcher.match_into(stereo::map_of(floats), stereo::image_of(l), stereo::image_of(r), {.max = 16});
  stereo::compute(matcher, l, r, sixteenths, {.max = 16});
  const stereo::Image of_temporary = stereo::image_of(l.clone()), overwriting = stereo::image_of(r.clone());
  CHECK(difference(of_temporary.rgb(), left) == 0);
  check_error([] { stereo::image_of(cv::Mat(2, 2, CV_64FC1)); }, {"CV_64FC1"});

  Eigen::MatrixXf by_columns(5, 7), larger(8, 8);
  Eigen::Array<float, 5, 7, Eigen::RowMajor> by_rows;
  for (const auto [y, x] : indices<2>({5, 7}))
    std::tie(by_columns(y, x), by_rows(y, x)) = std::pair{left(y, x, 0), right(y, x, 0)};
  matcher.match_into(stereo::map_of(larger.block(2, 1, 5, 7)), stereo::image_of(by_columns), stereo::image_of(by_rows),
                     {.max = 16});

  for (const auto [y, x] : indices<2>({5, 7})) {
    CHECK(floats.at<float>(y, x) == expected(y, x));
    CHECK(sixteenths.at<std::int16_t>(y, x) == std::lrint(16 * expected(y, x)));
    CHECK(larger(2 + y, 1 + x) == expected(y, x));
  }
}

TEST_CASE("progress climbs in small steps to 1, and a cancelled match stops at once and writes nothing") {
  const stereo::Matcher matcher(tiny_network());
  const stereo::Pair pair = slanted_pair(64, 96);
  std::vector<double> heard;
  std::stop_source source;
  stereo::Request request{.right_view = true, .progress = [&](double done) { heard.push_back(done); }};
  matcher(pair.left, pair.right, request);
  CHECK((heard.front() == 0 && heard.back() == 1 && std::ranges::is_sorted(heard)));
  for (std::size_t i = 1; i < heard.size(); ++i) CHECK(heard[i] - heard[i - 1] < 0.1);

  int late = 0;
  request.stop = source.get_token();
  request.progress = [&](double done) {
    late += source.stop_requested() ? 1 : 0;
    if (done > 0.3) source.request_stop();
  };
  const Floats out = Floats::zeros({64, 96});
  const Index live = allocator().usage().live;
  CHECK_THROWS_AS(matcher.match_into({out.data(), 96, 64}, pair.left, pair.right, request), stereo::Cancelled);
  CHECK(allocator().usage().live == live);
  CHECK(late == 0);
  CHECK(max(out).item() == 0);
}

TEST_CASE("a matcher says beforehand how much memory it needs") {
  const stereo::Pair pair = slanted_pair(192, 320);
  for (const char* weights : {small_weights, shipped_weights}) {
    const stereo::Matcher matcher(weights);
    const Index before = allocator().usage().live;
    Index most = 0;
    const stereo::Request request{.max = 128, .survey = false, .progress = [&](double) {
                                    most = std::max(most, allocator().usage().live - before);
                                  }};
    matcher(pair.left, pair.right, request);
    const Index said = matcher.memory_needed(320, 192, request) - threads() * (Index{4} << 20);
    CHECK((most == 0 || (most < said && said < 3 * most)));  // The sanitizers bypass the allocator.
    CHECK(matcher.memory_needed(320, 192) >= matcher.memory_needed(320, 192, {.max = 128}));
  }
}

TEST_CASE("a job beyond the memory that is allowed is refused before it starts") {
  const std::uint8_t pixel = 0;  // It is never read.
  const stereo::Image huge(&pixel, 30'000, 30'000, Layout::grey);
  const stereo::Matcher matcher(small_weights);
  check_error([&] { matcher(huge, huge, {.max = 4096}); }, {"30000x30000", "needs", "MB"});

#ifndef AGD_ADDRESS_SANITIZER  // It needs terabytes of address space.
  Workplace capped;
  capped.check_failure("predict l.png r.png -o d.pfm --weights small --min-disparity -4096 --max-disparity 4096",
                       {"50x20", "8192 disparities needs"}, "ulimit -v 1600000;");
#endif

  const Folder folder;
  put(folder / "groups", "4:cpu:/other\n0::/jobs/ours\n");
  put(folder / "jobs/ours/memory.max", "max\n");
  put(folder / "jobs/memory.max", "5000\n");
  put(folder / "memory.max", "9000\n");
  CHECK(io::control_group_limit(folder / "groups", folder.path) == 5000);
  put(folder / "groups", "7:memory:/docker/1\n");
  put(folder / "memory/memory.limit_in_bytes", "700\n");
  CHECK(io::control_group_limit(folder / "groups", folder.path) == 700);
}

TEST_CASE("numbers in files and messages ignore the program's locale") {
  struct Grouping : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
    char do_decimal_point() const override { return ';'; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Grouping));
  CHECK(join(1248, ' ', 1.5) == "1248 1.5");
  check_error([] { fail(Shape{384, 1248}); }, {"[384, 1248]"});
  std::locale::global(before);
}

TEST_CASE("one pair gives one disparity, in whichever format it is saved") {
  const Folder folder;
  const stereo::Matcher matcher(tiny_network());
  const auto disparity = [&](const std::function<std::string(const std::vector<std::uint8_t>&)>& encode) {
    const auto view = [&](int seed) {
      io::write_file(folder / "view",
                     encode(Random(seed).uniform<Floats>({12, 20}, 0, 110).clone<std::uint8_t>().to_vector()));
      return io::read_image(folder / "view");
    };
    return matcher(view(1), view(2), {.max = 16}).disparity;
  };
  const auto with_stb = [](const char* format, int channels) {
    return [=](const std::vector<std::uint8_t>& grey) {
      std::vector<std::uint8_t> samples;
      for (const std::uint8_t value : grey) samples.insert(samples.end(), channels, value);
      return stb_encode(format, 12, 20, channels, samples);
    };
  };
  const auto deep_png = [](int white) {
    return [=](const std::vector<std::uint8_t>& grey) {
      io::Raster raster(12, 20, 1, 65535);
      for (std::size_t i = 0; i < grey.size(); ++i) raster.samples[i] = std::lround(grey[i] * white / 255.0);
      return io::encode_png(raster);
    };
  };
  const Floats expected =
      disparity([](const auto& grey) { return "P5 20 12 255\n" + std::string(grey.begin(), grey.end()); });
  for (const int channels : {1, 2, 3, 4}) CHECK(difference(disparity(with_stb("png", channels)), expected) == 0);
  CHECK(difference(disparity(with_stb("bmp", 3)), expected) == 0);
  CHECK(difference(disparity(deep_png(65535)), expected) == 0);
  for (const int white : {1023, 4095}) CHECK(difference(disparity(deep_png(white)), expected) < 0.01);
}

}  // namespace test
