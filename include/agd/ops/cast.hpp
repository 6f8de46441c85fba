#pragma once

#include "agd/autodiff/tape.hpp"

namespace agd {

/// The values with elements of type `To`. The gradient is converted back.
template <class To, class From, class Device>
Tensor<To, Device> cast(const Tensor<From, Device>& x) {
  require_defined("cast", x);
  return record(x.template as<To>(), {x}, [](const auto& dy) { return Gradients{dy.template as<From>()}; });
}

}  // namespace agd
