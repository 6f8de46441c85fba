#pragma once

#include <cmath>
#include <map>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/core/map.hpp"
#include "agd/core/profile.hpp"

namespace agd::nn {

struct AdamOptions {
  double rate = 1e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double weight_decay = 0;  ///< Decoupled from the gradient, so any other value than 0 makes this AdamW.
};

/// What one step's updates share. It stays on the device, so that the host never waits to learn it.
template <class T>
struct AdamFactors {
  bool skip;
  T gradient_scale, forget1, forget2, decay, step_size, epsilon;
};

struct AdamStart {
  AdamOptions o;

  template <class T>
  AGD_HOST_DEVICE void operator()(AdamFactors<T>& factors, Index& steps, T gradient_scale, T rate_share) const {
    factors.skip = !is_finite(gradient_scale);
    if (factors.skip) return;
    const double n = static_cast<double>(++steps), rate = o.rate * rate_share;
    // Both averages start at zero; dividing by these undoes that.
    const double warm1 = 1 - std::pow(o.beta1, n), warm2 = std::sqrt(1 - std::pow(o.beta2, n));
    factors = {.skip = false,
               .gradient_scale = gradient_scale,
               .forget1 = T(1 - o.beta1),
               .forget2 = T(1 - o.beta2),
               .decay = T(rate * o.weight_decay),
               .step_size = T(rate * warm2 / warm1),
               .epsilon = T(o.epsilon * warm2)};
  }
};

template <class T>
struct AdamUpdate {
  const AdamFactors<T>* f;
  T share;  ///< Of the rate.

  AGD_HOST_DEVICE void operator()(T& weight, T& mean, T& square, T gradient) const {
    if (f->skip) return;
    gradient *= f->gradient_scale;
    mean += f->forget1 * (gradient - mean);
    square += f->forget2 * (gradient * gradient - square);
    weight -= share * (f->decay * weight + f->step_size * mean / (std::sqrt(square) + f->epsilon));
  }
};

template <class Tensor>
void require_gradients(const char* optimizer, const std::vector<Tensor>& parameters,
                       const std::vector<Tensor>& gradients, const Tensor& gradient_scale, const Tensor& rate_share) {
  require(gradients.size() == parameters.size(), optimizer, ": ", gradients.size(), " gradients for ",
          parameters.size(), " parameters");
  require(gradient_scale.count() == 1 && rate_share.count() == 1, optimizer, ": the gradients' scale ",
          gradient_scale.shape(), " and the rate's share ", rate_share.shape(), " must each be one number");
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    require(gradients[i].shape() == parameters[i].shape(), optimizer, ": a gradient of shape ", gradients[i].shape(),
            " for a parameter of shape ", parameters[i].shape());
  }
}

/// Adam and AdamW, as in PyTorch. It changes the parameters in place.
template <class Tensor>
struct Adam {
  using T = typename Tensor::Element;
  using Counter = typename Tensor::template With<Index>;
  AdamOptions options;
  std::vector<Tensor> parameters, means, squares;
  std::vector<double> shares;
  Counter steps = Counter::from({}, {0});  ///< Those that were not skipped.

  explicit Adam(const std::vector<Tensor>& trained, const AdamOptions& settings = {}) : options(settings) {
    for (const Tensor& parameter : trained) add(parameter);
  }

  /// One more parameter, with its own share of the rate.
  void add(const Tensor& parameter, double share = 1) {
    parameters.push_back(parameter);
    shares.push_back(share);
    means.push_back(Tensor::zeros(parameter.shape()));
    squares.push_back(Tensor::zeros(parameter.shape()));
  }

  /// One update. The gradients, in the order of the parameters, are first multiplied by `gradient_scale`.
  void step(const std::vector<Tensor>& gradients, double gradient_scale = 1) {
    step(gradients, Tensor::full({}, T(gradient_scale)));
  }

  /// The same with a scale on the device. If that is not finite, nothing changes. `rate_share` multiplies the rate,
  /// which is how a schedule reaches a step that is `Replayed`.
  void step(const std::vector<Tensor>& gradients, const Tensor& gradient_scale,
            const Tensor& rate_share = Tensor::ones({})) {
    require_gradients("Adam", parameters, gradients, gradient_scale, rate_share);
    std::map<double, std::vector<std::array<View<T>, 4>>> groups;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      groups[shares[i]].push_back({parameters[i].view(), means[i].view(), squares[i].view(), gradients[i].view()});
    }
    const Timed timed({"optimiser"});
    const auto factors = Tensor::template With<AdamFactors<T>>::empty({});
    for_each(Tensor::device, AdamStart{options}, factors.view(), steps.view(), View<T>{gradient_scale.data(), {}},
             View<T>{rate_share.data(), {}});
    for (const auto& [share, sets] : groups) for_each_of(Tensor::device, AdamUpdate<T>{factors.data(), T(share)}, sets);
  }
};

/// Adam with PyTorch's default weight decay for AdamW.
template <class Tensor>
struct AdamW : Adam<Tensor> {
  explicit AdamW(const std::vector<Tensor>& trained, double rate = 1e-3, double weight_decay = 0.01)
      : Adam<Tensor>(trained, {.rate = rate, .weight_decay = weight_decay}) {}
};

}  // namespace agd::nn
