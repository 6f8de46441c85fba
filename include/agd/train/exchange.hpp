#pragma once

#include <vector>

#include "agd/core/team.hpp"

namespace agd::train {

/// Sums gradients over a team while the backward pass goes on, a megabyte or two at a time.
template <class Tensor>
class GradientExchange {
 public:
  GradientExchange(Team& team, const std::vector<Tensor>& parameters) : team_(team) {
    Index count = 0;
    for (const Tensor& parameter : parameters) count += parameter.count();
    if (team.size > 1) joined_ = Tensor::empty({count});
  }

  /// The result holds the sum once `finish` has returned.
  Tensor submit(const Tensor& gradient) {
    if (team_.size == 1) return gradient;
    Tensor total = joined_.viewed({joined_.data() + filled_, gradient.shape()});
    total.assign(gradient);
    filled_ += gradient.count();
    if (filled_ - sent_ >= Index{1} << 18) send();
    return total;
  }

  void finish() {
    if (filled_ > sent_) send();
    team_.finish_sums();
  }

 private:
  void send() {
    team_.start_sum(joined_.data() + sent_, filled_ - sent_);
    sent_ = filled_;
  }

  Team& team_;
  Tensor joined_;
  Index filled_ = 0, sent_ = 0;
};

}  // namespace agd::train
