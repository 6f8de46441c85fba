// `agdnet eval` and `agdnet check`, run as a user runs them.

#include "agd/stereo/match.hpp"
#include "agd/stereo/metrics.hpp"
#include "pairs.hpp"
#include "workplace.hpp"

namespace test {
namespace {

/// A list of two pairs with predictions: "a" is off by 1.5 px everywhere, and the other by 4 px at its one known pixel.
struct Listed : Workplace {
  const std::string odd = "<b onload=\"x\">&";
  const Floats truth = slanted_pair(24, 96).disparity;

  Listed() {
    put_pair(folder.path, "a.png", "right.png", "a.pfm");
    put_pair(folder.path, odd + ".png", "right.png", "");
    const Floats sparse = Floats::full({24, 96}, stereo::unknown);
    sparse(3, 4) = 10;
    put_map(folder / "sparse.png", sparse);
    put(folder / "list", "a.png right.png a.pfm\n'" + odd + ".png' right.png sparse.png\n");
    put_map(folder / "p/a.pfm", truth + 1.5F);
    put_map(folder / ("p/" + odd + ".png"), Floats::full({24, 96}, 14));
  }

  nlohmann::json result(const std::string& arguments) {
    const int status = run(arguments + " --json");
    REQUIRE_MESSAGE(status == 0, err);
    return nlohmann::json::parse(out);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Listed, "eval gives the means of per-image values, for predictions or weights") {
  auto scores = result("eval list --predictions p");
  scores.erase("pairs");
  CHECK(scores == nlohmann::json::parse(R"({"protocol": "list", "images": 2, "official": {},
                                            "epe": 2.75, "d1": 50, "bad1": 100, "bad2": 50, "bad3": 50})"));
  const Floats estimate =
      stereo::match(tiny_network(), io::read_image(folder / "a.png"), io::read_image(folder / "right.png"), {0, 16});
  CHECK(result("eval list --weights w --max-disparity 16")["pairs"][0]["epe"] == stereo::score(estimate, truth).epe);
}

TEST_CASE_FIXTURE(Listed, "the report stands alone, puts the worst first, and keeps names as text") {
  result("eval list --predictions p --report page");
  const std::string page = io::read_file(folder / "page/index.html");
  CHECK(!contains(page, "<b "));
  CHECK(page.find("<h3>&#60;b onload=&#34;x&#34;&#62;&#38;") < page.find("<h3>a<"));
  CHECK(contains(page, "src=\"data:image/jpeg;base64,/9j/"));
  CHECK(contains(page, "src=\"data:image/png;base64,iVBORw0KGgo"));
  result("eval list --predictions p --report page --pictures 1");
  const std::string brief = io::read_file(folder / "page/index.html");
  CHECK((contains(brief, "<h3>&#60;b") && !contains(brief, "<h3>a<") && contains(brief, "<td>a<")));
}

TEST_CASE_FIXTURE(Listed, "eval names what it cannot score") {
  const auto with_truth = [&](const std::string& bytes, const std::vector<std::string>& parts) {
    put(folder / "a.pfm", bytes);
    check_failure("eval list --predictions p", parts);
  };
  check_failure("eval absent", {"absent", "No such file"});
  check_failure("eval list --predictions elsewhere", {"no prediction", "elsewhere/a.pfm"});
  check_failure("eval list --predictions p --weights w", {"excludes"});
  check_failure("eval list --submission s", {"no server"});
  with_truth(io::encode_picture(Floats::ones({24, 96, 1})), {"a.pfm", "8-bit"});
  with_truth(io::encode_pfm(Floats::zeros({24, 96})), {"a.pfm", "empty"});
  with_truth(stereo::encode_kitti(Floats::full({24, 96}, stereo::unknown)), {"a.pfm", "empty"});
  with_truth(io::encode_pfm(Floats::ones({2, 3})), {"a.pfm is 3x2", "96x24"});
  with_truth(io::encode_pfm(truth).substr(0, 99), {"a.pfm", "truncated"});
  put_map(folder / "p/a.pfm", Floats::full({24, 96}, NAN));
  with_truth(io::encode_pfm(truth), {"p/a.pfm", "empty"});
}

TEST_CASE_FIXTURE(Listed, "submissions have each server's layout, and can be scored again") {
  put_pair(folder / "k/training", "image_2/000001_10.png", "image_3/000001_10.png", "disp_occ_0/000001_10.png");
  put_pair(folder / "k/testing", "image_2/000000_10.png", "image_3/000000_10.png", "");
  put_map(folder / "p/000000_10.pfm", (truth - 5.F) * 20.F);
  check_failure("eval k --split test --weights w", {"no truth", "--submission"});
  CHECK(result("eval k --predictions p --submission s").at("images") == 0);
  const Floats sent = stereo::read_disparity(folder / "s/disp_0/000000_10.png");
  CHECK((sent(0, 0) == 1 / 256.F && sent(0, 16) == 20 && sent(23, 95) == 65535 / 256.F));
  CHECK(contains(io::read_file(folder / "s/submission.zip"),
                 "disp_0/000000_10.png" + io::read_file(folder / "s/disp_0/000000_10.png")));

  put_pair(folder / "m/trainingH/Teddy", "im0.png", "im1.png", "disp0GT.pfm");
  put_pair(folder / "m/testH/Hoops", "im0.png", "im1.png", "");
  const auto scores = result("eval m --weights w --max-disparity 16 --submission s --method Ours");
  CHECK(scores.at("protocol") == "middlebury-H");
  CHECK(std::stod(io::read_file(folder / "s/testH/Hoops/timeOurs.txt")) > 0);
  CHECK(fs::exists(folder / "s/testH/Hoops/disp0Ours.pfm"));
  CHECK(result("eval m --predictions s --method Ours").at("official") == scores.at("official"));

  put_pair(folder / "two_view_training/a", "im0.png", "im1.png", "disp0GT.pfm");
  CHECK(result("eval two_view_training --predictions p --submission s")["official"]["all"]["epe"] == 1.5);
  CHECK(difference(stereo::read_disparity(folder / "s/low_res_two_view/a.pfm"), truth + 1.5F) == 0);
  CHECK(io::read_file(folder / "s/low_res_two_view/a.txt").starts_with("runtime "));
  check_failure("eval .", {"KITTI 2015", "Middlebury"});

  put_pair(folder / "old/training", "colored_0/000000_10.png", "colored_1/000000_10.png", "disp_occ/000000_10.png");
  result("eval old --predictions p --submission s");
  CHECK(fs::exists(folder / "s/000000_10.png"));
  check_failure("eval old --predictions p --submission old/training/disp_occ", {"one of the inputs"});
}

TEST_CASE_FIXTURE(Listed, "check gives the spread of the truth, and names each fault") {
  put(folder / "list", "a.png right.png a.pfm");
  const auto spread = result("check list --max-disparity 4").at("disparity");
  CHECK((spread["min"] == 4 && spread["q50"] == 12 && spread["max"] == 21.625 && spread["outside"] == 100));

  put_map(folder / "large.pfm", truth * 4.F);
  put_map(folder / "flipped.pfm", truth.viewed(truth.view().flip(0)));
  put_map(folder / "rights.pfm", truth * 8.F / 7.F);
  put_map(folder / "other.pfm", Random(1).uniform<Floats>({24, 96}, 0, 40));
  put(folder / "cut.png", io::read_file(folder / "a.png").substr(0, 99));
  const std::vector<std::array<std::string, 2>> faults{{"a.png right.png large.pfm", "divide it by 4"},
                                                       {"a.png right.png flipped.pfm", "upside down"},
                                                       {"a.png right.png rights.pfm", "the right view"},
                                                       {"a.png right.png other.pfm", "other.pfm does not fit a.png"},
                                                       {"right.png a.png a.pfm", "swapped"},
                                                       {"a.png cut.png a.pfm", "cut.png"},
                                                       {"a.png absent.png a.pfm", "absent.png is missing"}};
  std::string list = "a.png right.png a.pfm\n";
  for (const auto& fault : faults) list += fault[0] + '\n';
  put(folder / "list", list);
  CHECK(run("check list --json") == 1);
  CHECK(contains(err, "7 problems"));
  const std::vector<std::string> problems = nlohmann::json::parse(out).at("problems");
  REQUIRE(problems.size() == faults.size());
  for (std::size_t i = 0; i < faults.size(); ++i) CHECK_MESSAGE(contains(problems[i], faults[i][1]), problems[i]);
}

TEST_CASE_FIXTURE(Listed, "real data: the truth of each public set fits its images" *
                              doctest::skip(real_data("sceneflow").empty())) {
  for (const char* name : {"sceneflow", "kitti2012", "kitti2015", "middlebury", "eth3d"}) {
    if (real_data(name).empty()) continue;
    const auto report = result(join("check ", fs::absolute(real_data(name))));
    CHECK(report.at("sets").size() == 1);
    CHECK(report.at("problems").empty());
  }
}

}  // namespace test
