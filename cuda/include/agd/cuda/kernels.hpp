#pragma once

// The loops and kernels that the ops call. Each does what its namesake for `Cpu` does.

#include <array>
#include <vector>

#include "agd/core/kernel_types.hpp"
#include "agd/core/map.hpp"
#include "agd/cuda/device.hpp"

namespace agd {

// The generic loops. functors.cu lists the functors that they are compiled for.

template <class F, class First, class... Rest>
void for_each(Cuda, F f, const View<First>& first, const View<Rest>&... rest);

template <class F, class T, std::size_t N>
void for_each_of(Cuda, F f, const std::vector<std::array<View<T>, N>>& sets);

template <class Fold, class T, class F, class... In>
void fold(Cuda, Fold combine, const View<T>& out, const Shape& shape, F f, const View<In>&... inputs);

template <class F, class T, std::size_t N, std::size_t M>
void map_channels_kernel(Cuda, const F& f, const ChannelOperands<T, N, M>& in, T* result);

template <class F, class G, class T, std::size_t N, std::size_t M>
Tensor<float, Cuda> sum_channels_kernel(Cuda, const F& f, const G& g, const ChannelOperands<T, N, M>& in);

// The heavy ops.

template <class T>
void conv_forward(Cuda, const Input<T>& x, const Input<float>& w, const ConvAxes& axes, const Epilogue<T>& epilogue,
                  const View<T>& y);
template <class T>
void conv_backward_data(Cuda, const Input<T>& dy, const Input<float>& w, const ConvAxes& axes,
                        const Epilogue<T>& epilogue, const View<T>& dx);
template <class T>
void conv_backward_weights(Cuda, const Input<T>& x, const Input<T>& dy, const ConvAxes& axes, const View<float>& dw);

void matmul_kernel(Cuda, const Input<float>& a, const Input<float>& b, const View<float>& c);

template <class T>
void cost_volume_forward(Cuda, const Stereo<Input<T>>& features, const Stereo<Input<T>>& extra, Index groups,
                         Matching matching, const View<T>& volume);
template <class T>
void cost_volume_backward(Cuda, const Stereo<Input<T>>& features, Index groups, Matching matching,
                          const Input<T>& volume, const Input<T>& d_volume, const Stereo<View<float>>& d_features,
                          const Stereo<View<float>>& d_extra);

void criss_cross_forward(Cuda, const Input<float>& q, const Input<float>& k, const Input<float>& v,
                         const View<float>& context, const View<float>& log_sums);
void criss_cross_backward(Cuda, const Input<float>& q, const Input<float>& k, const Input<float>& v,
                          const Input<float>& log_sums, const Input<float>& d_context,
                          const Input<float>& mean_d_weight, const View<float>& dq, const View<float>& dk,
                          const View<float>& dv);

template <class T>
void attention_forward(Cuda, const Input<T>& qkv, const View<T>& context, const View<float>& log_sums);
template <class T>
void attention_backward(Cuda, const Input<T>& qkv, const Input<float>& log_sums, const Input<T>& d_context,
                        const Input<float>& mean_d_weight, const View<T>& d_qkv);

void upsample_forward(Cuda, const Input<float>& x, const Interpolation& line, const View<float>& y);
void upsample_backward(Cuda, const Input<float>& dy, const Interpolation& line, const View<float>& dx);

void soft_argmin_forward(Cuda, const View<float>& scores, const Enlargement& axes, const View<float>& disparity);
void soft_argmin_backward(Cuda, const View<float>& scores, const Enlargement& axes, const Input<float>& d_disparity,
                          const View<float>& d_widened);

}  // namespace agd
