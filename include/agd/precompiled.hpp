#pragma once

// The heavy CPU kernels take long to compile. A program that links `agd::precompiled` gets them from there.

#include "agd/ops/attention.hpp"
#include "agd/ops/conv_kernels.hpp"
#include "agd/ops/cost_volume.hpp"
#include "agd/ops/criss_cross.hpp"
#include "agd/ops/gelu.hpp"
#include "agd/ops/layer_norm.hpp"
#include "agd/ops/matmul.hpp"
#include "agd/ops/soft_argmin.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)

/// `KIND` is `template` or `extern template`.
#define AGD_CONVOLUTIONS(KIND, T)                                                                                   \
  KIND void conv_forward<T>(Cpu, const Input<T>&, const Input<Wide<T>>&, const ConvAxes&, const Epilogue<T>&,       \
                            const View<T>&);                                                                        \
  KIND void conv_backward_data<T>(Cpu, const Input<T>&, const Input<Wide<T>>&, const ConvAxes&, const Epilogue<T>&, \
                                  const View<T>&);                                                                  \
  KIND void conv_backward_weights<T>(Cpu, const Input<T>&, const Input<T>&, const ConvAxes&, const View<Wide<T>>&)

/// The kernels for activations of type T.
#define AGD_KERNELS_OF_ACTIVATIONS(KIND, T)                                                                          \
  AGD_CONVOLUTIONS(KIND, T);                                                                                         \
  KIND void attention_forward<T>(Cpu, const Input<T>&, const View<T>&, const View<float>&);                          \
  KIND void attention_backward<T>(Cpu, const Input<T>&, const Input<float>&, const Input<T>&, const Input<float>&,   \
                                  const View<T>&);                                                                   \
  KIND bool tuned_gelu<T>(const T*, const T*, Index, T*);                                                            \
  KIND bool tuned_rows_forward<T>(const Input<T>&, const RowNorm<float>&, const View<T>&);                           \
  KIND bool tuned_rows_backward<T>(const Input<T>&, const RowNorm<float>&, const T*, T*, Tensor<float>&);            \
  KIND void cost_volume_forward<T>(Cpu, const Stereo<Input<T>>&, const Stereo<Input<T>>&, Index, Matching,           \
                                   const View<T>&);                                                                  \
  KIND void cost_volume_backward<T>(Cpu, const Stereo<Input<T>>&, Index, Matching, const Input<T>&, const Input<T>&, \
                                    const Stereo<View<float>>&, const Stereo<View<float>>&)

#define AGD_KERNELS_OF_FLOATS(KIND)                                                                                 \
  AGD_KERNELS_OF_ACTIVATIONS(KIND, float);                                                                          \
  KIND void matmul_kernel(Cpu, const Input<float>&, const Input<float>&, const View<float>&);                       \
  KIND void criss_cross_forward(Cpu, const Input<float>&, const Input<float>&, const Input<float>&,                 \
                                const View<float>&, const View<float>&);                                            \
  KIND void criss_cross_backward(Cpu, const Input<float>&, const Input<float>&, const Input<float>&,                \
                                 const Input<float>&, const Input<float>&, const Input<float>&, const View<float>&, \
                                 const View<float>&, const View<float>&);                                           \
  KIND void soft_argmin_forward(Cpu, const View<float>&, const Enlargement&, const View<float>&);                   \
  KIND void soft_argmin_backward(Cpu, const View<float>&, const Enlargement&, const Input<float>&, const View<float>&)

// NOLINTEND(bugprone-macro-parentheses)

namespace agd {

AGD_KERNELS_OF_FLOATS(extern template);
AGD_KERNELS_OF_ACTIVATIONS(extern template, bf16);
AGD_CONVOLUTIONS(extern template, double);

}  // namespace agd
