#pragma once

// Muon, an optimiser for the weights of hidden layers. It steps along the orthogonal matrix nearest to the momentum,
// so that all directions of a layer learn equally fast. Keller Jordan and others found it, and the iteration below.

#include <map>
#include <utility>
#include <vector>

#include "agd/nn/adam.hpp"
#include "agd/ops/elementary.hpp"
#include "agd/ops/matmul.hpp"

namespace agd::nn {

struct OverNorm {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x, T squares) const {
    return x / (std::sqrt(squares) + T(1e-12));
  }
};

/// With G = X Xᵀ, multiplying X by this polynomial of G drives its singular values towards 1.
struct NewtonSchulz {
  template <class T>
  AGD_HOST_DEVICE T operator()(T gram, T gram_squared, T row, T column) const {
    return (row == column ? T(3.4445) : 0) - T(4.775) * gram + T(2.0315) * gram_squared;
  }
};

/// Matrices [N, rows, columns] with the same singular vectors, and all but the tiniest singular values from 0.6 to 1.3.
template <class Tensor>
Tensor orthogonalize(Tensor x) {
  if (x.size(1) > x.size(2)) return transpose(orthogonalize(transpose(x).dense())).dense();  // G is smaller that way.
  const Tensor columns = Tensor::arange(x.size(1)), rows = reshape(columns, {-1, 1});
  x = map(OverNorm{}, x, reduce(Add{}, {x.size(0), 1, 1}, Square{}, x));
  for (int round = 0; round < 5; ++round) {
    const Tensor gram = matmul(x, transpose(x));
    x = matmul(map(NewtonSchulz{}, gram, matmul(gram, gram), rows, columns), x);
  }
  return x;
}

template <class T>
struct NesterovMomentum {
  const T* gradient_scale;

  AGD_HOST_DEVICE void operator()(T& direction, T& momentum, T gradient) const {
    gradient *= *gradient_scale;
    if (is_finite(*gradient_scale)) momentum = T(0.95) * momentum + gradient;
    direction = gradient + T(0.95) * momentum;
  }
};

template <class T>
struct MuonUpdate {
  T rate, weight_decay, length;
  const T *gradient_scale, *rate_share;

  AGD_HOST_DEVICE void operator()(T& weight, T direction) const {
    if (is_finite(*gradient_scale)) weight -= rate * *rate_share * (length * direction + weight_decay * weight);
  }
};

/// Each parameter counts as a matrix with its first axis as rows. Steps are as long as AdamW's usually are, so the
/// same rate and decay suit both.
template <class Tensor>
struct Muon {
  using T = typename Tensor::Element;
  double rate, weight_decay;
  std::vector<Tensor> parameters, momenta;

  /// Whether a parameter is a matrix that gains from it. Leave the others to Adam.
  static bool suits(const Tensor& p) { return p.rank() >= 2 && p.size(0) >= 8 && p.count() >= 8 * p.size(0); }

  explicit Muon(std::vector<Tensor> trained, double step_rate = 1e-3, double decay = 0.01)
      : rate(step_rate), weight_decay(decay), parameters(std::move(trained)) {
    for (const Tensor& parameter : parameters) momenta.push_back(Tensor::zeros(parameter.shape()));
  }

  /// As `Adam::step`.
  void step(const std::vector<Tensor>& gradients, const Tensor& gradient_scale = Tensor::ones({}),
            const Tensor& rate_share = Tensor::ones({})) {
    require_gradients("Muon", parameters, gradients, gradient_scale, rate_share);
    const NoTape no_tape;
    const Timed timed({"optimiser"});
    std::map<std::pair<Index, Index>, std::vector<std::size_t>> alike;  // Those of one shape share their launches.
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      alike[{parameters[i].size(0), parameters[i].count() / parameters[i].size(0)}].push_back(i);
    }
    for (const auto& [sides, members] : alike) {
      const Tensor raw = Tensor::empty({std::ssize(members), sides.first, sides.second});
      std::vector<std::array<View<T>, 3>> pushes;
      for (T* to = raw.data(); const std::size_t i : members) {
        const View<T> direction{std::exchange(to, to + parameters[i].count()), parameters[i].shape()};
        pushes.push_back({direction, momenta[i].view(), gradients[i].view()});
      }
      for_each_of(Tensor::device, NesterovMomentum<T>{gradient_scale.data()}, pushes);

      const Tensor even = orthogonalize(raw);
      std::vector<std::array<View<T>, 2>> moves;
      for (T* from = even.data(); const std::size_t i : members) {
        moves.push_back(
            {parameters[i].view(), {std::exchange(from, from + parameters[i].count()), parameters[i].shape()}});
      }
      const T length = T(0.2) * std::sqrt(T(std::max(sides.first, sides.second)));
      for_each_of(Tensor::device,
                  MuonUpdate<T>{T(rate), T(weight_decay), length, gradient_scale.data(), rate_share.data()}, moves);
    }
  }
};

}  // namespace agd::nn
