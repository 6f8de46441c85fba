#pragma once

// Ways to compute several outputs of a three-tap filter with fewer products, along one axis:
//
//   outputs = result · ((filter · taps) ⊙ (image · inputs))
//
// The matrices are derived at compile time. Nesting one scheme for each axis gives the 2D and 3D algorithms.

#include <algorithm>
#include <array>

namespace agd::cpu {

template <int Rows, int Columns>
struct Coefficients {
  static constexpr int rows = Rows, columns = Columns;
  std::array<std::array<double, Columns>, Rows> at{};

  constexpr Coefficients<Columns, Rows> transposed() const {
    Coefficients<Columns, Rows> result;
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Columns; ++j) result.at[j][i] = at[i][j];
    }
    return result;
  }
};

/// Each of `Points` products has one factor from the image and one of `Weights` from the filter. Where there are
/// more points than weights, the surplus points share the last weight.
template <int Inputs, int Taps, int Outputs, int Points, int Weights = Points>
struct Scheme {
  Coefficients<Points, Inputs> image;
  Coefficients<Weights, Taps> filter;
  Coefficients<Outputs, Points> result;
};

/// Winograd's F(M, R): M outputs of R taps from M + R − 1 products, by evaluating polynomials at a few places and at
/// infinity. Places near 1 in size round less than the textbook's 0, ±1, ±2, and these are exact in binary.
template <int M, int R>
constexpr auto minimal_filtering() {
  constexpr int points = M + R - 1, finite = points - 1;
  constexpr auto places =
      finite == 5 ? std::array{0.0, 0.625, -0.625, 1.5, -1.5} : std::array{0.0, 1.0, -1.0, 0.5, 0.0};
  Scheme<points, R, M, points> scheme;
  for (int point = 0; point < points; ++point) {
    auto& polynomial = scheme.image.at[point];  // The product of (x − place) over the other places.
    polynomial[0] = 1;
    double value = 1;
    for (int other = 0; other < finite; ++other) {
      if (other == point) continue;
      for (int k = finite; k >= 0; --k) polynomial[k] = (k > 0 ? polynomial[k - 1] : 0) - places[other] * polynomial[k];
      if (point < finite) value *= places[point] - places[other];
    }
    double power = 1;
    for (int k = 0; point < finite && k < std::max(M, R); ++k, power *= places[point]) {
      if (k < R) scheme.filter.at[point][k] = power / value;
      if (k < M) scheme.result.at[k][point] = power;
    }
  }
  scheme.filter.at[finite][R - 1] = 1;
  scheme.result.at[M - 1][finite] = 1;
  return scheme;
}

/// Stride 2. The even inputs meet taps 0 and 2, which is F(M, 2); the odd ones meet tap 1 alone.
template <int M>
constexpr auto halving() {
  constexpr auto pair = minimal_filtering<M, 2>();
  Scheme<2 * M + 1, 3, M, 2 * M + 1, M + 2> scheme;
  for (int point = 0; point <= M; ++point) {
    for (int i = 0; i <= M; ++i) scheme.image.at[point][2 * i] = pair.image.at[point][i];
    scheme.filter.at[point] = {pair.filter.at[point][0], 0, pair.filter.at[point][1]};
    for (int i = 0; i < M; ++i) scheme.result.at[i][point] = pair.result.at[i][point];
  }
  scheme.filter.at[M + 1][1] = 1;
  for (int i = 0; i < M; ++i) scheme.image.at[M + 1 + i][2 * i + 1] = scheme.result.at[i][M + 1 + i] = 1;
  return scheme;
}

/// Stride 2, transposed, with padding 1. The odd outputs are F(M, 2) of taps 2 and 0; the even ones use tap 1 alone.
template <int M>
constexpr auto doubling() {
  constexpr auto pair = minimal_filtering<M, 2>();
  Scheme<M + 1, 3, 2 * M, 2 * M + 1, M + 2> scheme;
  for (int point = 0; point <= M; ++point) {
    scheme.image.at[point] = pair.image.at[point];
    scheme.filter.at[point] = {pair.filter.at[point][1], 0, pair.filter.at[point][0]};
    for (int i = 0; i < M; ++i) scheme.result.at[2 * i + 1][point] = pair.result.at[i][point];
  }
  scheme.filter.at[M + 1][1] = 1;
  for (int i = 0; i < M; ++i) scheme.image.at[M + 1 + i][i] = scheme.result.at[2 * i][M + 1 + i] = 1;
  return scheme;
}

namespace schemes {
inline constexpr Scheme<1, 1, 1, 1> flat{{{{{1}}}}, {{{{1}}}}, {{{{1}}}}};  ///< The depth axis of a 2D convolution.
inline constexpr auto sliding_2 = minimal_filtering<2, 3>();
inline constexpr auto sliding_4 = minimal_filtering<4, 3>();
inline constexpr auto halving_2 = halving<2>();
inline constexpr auto halving_4 = halving<4>();
inline constexpr auto doubling_2 = doubling<2>();
inline constexpr auto doubling_4 = doubling<4>();
}  // namespace schemes

}  // namespace agd::cpu
