#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <vector>

#include "agd/agd.hpp"

namespace test {

using namespace agd;
using Doubles = Tensor<double>;
using Floats = Tensor<float>;
using Values = std::vector<double>;

/// The largest difference, relative to the largest expected value or to `floor`. Other shapes or a NaN give a huge one.
template <class A, class B>
double difference(const Tensor<A>& got, const Tensor<B>& expected, double floor = 1) {
  if (got.shape() != expected.shape()) return 1e30;
  const auto a = got.to_vector();
  const auto b = expected.to_vector();
  double worst = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!is_finite(a[i]) || !is_finite(b[i])) return 1e30;
    worst = std::max(worst, std::abs(static_cast<double>(a[i]) - b[i]));
    floor = std::max<double>(floor, std::abs(b[i]));
  }
  return worst / floor;
}

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// Checks that `action` throws an `Error` whose message has all the parts.
inline void check_error(const std::function<void()>& action, const std::vector<std::string>& parts) {
  std::string message = "(nothing was thrown)";
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }
  for (const std::string& part : parts) CHECK_MESSAGE(contains(message, part), message, " lacks: ", part);
}

/// Selects a number of threads for one scope.
class Threads {
 public:
  explicit Threads(int count) { set_threads(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { set_threads(before_); }  // NOLINT(bugprone-exception-escape): that count was accepted before.

 private:
  int before_ = threads();
};

}  // namespace test
