#pragma once

#include "agd/core/indices.hpp"
#include "agd/cpu/dispatch.hpp"
#include "agd/ops/layout.hpp"

namespace agd {

/// c[n] = a[n] · b[n].
template <class T>
void matmul_kernel(Cpu, const Input<T>& a, const Input<T>& b, const View<T>& c) {
  if (cpu::run_tuned<T>([&](auto isa) { matmul_kernel(isa, a, b, c); })) return;
  for (const auto [n, i, j] : indices<3>(c.shape)) {
    T sum = 0;
    for (Index k = 0; k < a.shape[2]; ++k) sum += a(n, i, k) * b(n, k, j);
    c(n, i, j) = sum;
  }
}

/// […, I, K] · […, K, J] → […, I, J]. The leading axes broadcast.
template <std::floating_point T, class Device>
Tensor<T, Device> matmul(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  require(a.rank() >= 2 && b.rank() >= 2 && a.size(-1) == b.size(-2), "matmul: cannot multiply ", a.shape(), " by ",
          b.shape());
  const Shape batch =
      broadcast_shapes("matmul (leading axes)", a.shape().axes(0, a.rank() - 2), b.shape().axes(0, b.rank() - 2));
  const auto batched = [&](Index rows, Index columns) {
    Shape shape = batch;
    shape.push_back(rows);
    shape.push_back(columns);
    return shape;
  };
  const auto as_stack = [&](const Tensor<T, Device>& x) {  // Three axes. With up to one leading axis, any strides do.
    const NoTape no_tape;
    const Shape stack{batch.count(), x.size(-2), x.size(-1)};
    return batch.rank() <= 1 ? broadcast_to(x, stack)
                             : reshape(broadcast_to(x, batched(x.size(-2), x.size(-1))), stack);
  };
  const auto c = Tensor<T, Device>::empty(batched(a.size(-2), b.size(-1)));
  if (a.size(-1) == 0) c.assign(c.zeros({}));
  if (a.size(-1) > 0 && c.count() > 0) {
    matmul_kernel(Device{}, as_stack(a).view(), as_stack(b).view(),
                  View<T>{c.data(), {batch.count(), c.size(-2), c.size(-1)}});
  }
  return record(c, {a, b}, [a, b](const Tensor<T, Device>& dc, const Wanted& wanted) {
    return Gradients{wanted[0] ? sum_to(a.shape(), matmul(dc, transpose(b))) : AnyTensor(),
                     wanted[1] ? sum_to(b.shape(), matmul(transpose(a), dc)) : AnyTensor()};
  });
}

}  // namespace agd
