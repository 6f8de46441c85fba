// `./dev test threads` also runs this under ThreadSanitizer.

#include <future>

#include "agd/stereo/matcher.hpp"
#include "pairs.hpp"

namespace test {

TEST_CASE("one matcher serves four threads at once") {
  const Threads pool(3);
  const stereo::Matcher matcher(tiny_network());
  const auto job = [&](Index i) {
    const stereo::Pair pair = slanted_pair(64, 64 + 16 * i);
    return matcher(pair.left, pair.right, {.max = 16 + 16 * i, .cross_check = i == 0}).disparity.to_vector();
  };
  std::vector<std::future<std::vector<float>>> results(4);
  for (Index i = 0; i < 4; ++i) results[i] = std::async(std::launch::async, job, i);
  for (Index i = 0; i < 4; ++i) CHECK(results[i].get() == job(i));
}

}  // namespace test
