// A new op with its gradient, checked against finite differences.

#include <agd/agd.hpp>
#include <cmath>
#include <iostream>

/// log(1 + eˣ), a smooth ReLU.
template <class T>
agd::Tensor<T> softplus(const agd::Tensor<T>& x) {
  const auto y = map([](T v) { return std::max(v, T(0)) + std::log1p(std::exp(-std::abs(v))); }, x);
  return record(y, {x}, [x](const auto& dy) {
    return agd::Gradients{map([](T v, T d) { return d / (1 + std::exp(-v)); }, x, dy)};
  });
}

int main() {
  const auto x = agd::Random(/*seed=*/0).normal<agd::Tensor<double>>({2, 3});
  const double error = agd::gradient_error([&] { return softplus(x); }, {x});
  std::cout << softplus(x) << "\nthe gradient is " << (error < 1e-8 ? "right" : "wrong") << '\n';
}
