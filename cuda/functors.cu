// The host's compiler sees only the declarations of the generic loops. Taking their addresses here compiles them for
// the functors of each op.

#include <tuple>

#include "agd/agd.hpp"
#include "agd/cuda/loops.cuh"
#include "agd/models/cats.hpp"
#include "agd/stereo/confidence.hpp"
#include "agd/stereo/distribution_loss.hpp"
#include "channel_loops.cuh"

namespace agd::gpu {

template <class F, class... T>
auto each() -> void (*)(Cuda, F, const View<T>&...) {
  return for_each;
}

template <class F, class First, class... Rest>
auto mapped() {
  return each<Store<F>, First, First, Rest...>();
}

template <class Fold, class F, class... In>
auto folded() -> void (*)(Cuda, Fold, const View<float>&, const Shape&, F, const View<In>&...) {
  return fold;
}

template <class F, class T, std::size_t N>
auto each_of() -> void (*)(Cuda, F, const std::vector<std::array<View<T>, N>>&) {
  return for_each_of;
}

template <class F, class T, std::size_t N, std::size_t M>
auto channel_map() -> void (*)(Cuda, const F&, const ChannelOperands<T, N, M>&, T*) {
  return map_channels_kernel;
}

template <class F, class G, class T, std::size_t N, std::size_t M>
auto channel_sums() -> Buffer<float> (*)(Cuda, const F&, const G&, const ChannelOperands<T, N, M>&) {
  return sum_channels_kernel;
}

template <class F, class T>
auto with_gradient() {
  return std::tuple{mapped<F, T>(), mapped<ChainRule<F>, T, T, T>()};
}

// clang-format off
template <class T>
auto loops_of_activations() {
  using F = float;
  using Passed = PassedGradient<float>;
  return std::tuple{
      each<Fill<T>, T>(), each<Assign, T, float>(), each<Assign, T, bf16>(), folded<Add, Identity, T>(),
      // Arithmetic and functions of one element
      mapped<Affine<float>, T>(), mapped<Add, T, T>(), mapped<Subtract, T, T>(), mapped<Multiply, T, T>(),
      mapped<Divide, T, T>(), mapped<DivisorGradient, T, T, T>(), mapped<Relu, T>(), mapped<ReluGradient, T, T>(),
      with_gradient<Exp, T>(), with_gradient<Log, T>(), with_gradient<Sqrt, T>(), with_gradient<Abs, T>(),
      with_gradient<Tanh, T>(), mapped<Gelu, T>(), mapped<Gelu, T, T>(),
      // Maxima, attention and the normalisation of rows
      folded<Larger, Identity, T>(), mapped<Equal, T, T>(), each<KeepLarger, T, T>(), each<ClaimGradient, T, T, T, T>(),
      folded<Add, Multiply, T, T>(), folded<Add, Deviation<2>, T, F>(), folded<Add, ScaledUnit, T, F, F, F>(),
      mapped<ScaledUnit, T, F, F, F, F>(), mapped<RowGradient<F>, T, F, F, F, F, F>(),
      // Batch norm, and the tape's sums
      folded<Add, Affine<float>, T>(),
      channel_sums<Deviation<1>, Deviation<2>, T, 1, 1>(),
      channel_sums<Passed, GradientTimesDeviation<float>, T, 2, 3>(),
      channel_map<Normalize<float>, T, 1, 3>(), channel_map<Normalize<float>, T, 2, 3>(),
      channel_map<NormalizeGradient<float>, T, 2, 5>(), channel_map<ReluGradient, T, 2, 0>(),
      channel_map<Add, T, 2, 0>()};
}

auto loops_of_floats() {
  using F = float;
  return std::tuple{
      // Softmax and attention
      mapped<InverseLength<F>, F>(), mapped<cats::NudgeZero, F>(), mapped<ShiftedExp, F, F>(),
      mapped<SoftmaxGradient, F, F, F>(), mapped<HeadMask, F, F>(), each<FindPeak<F>, F, F, F, int, int>(),
      mapped<NearPeak, F, F, F>(), each<nn::BlendOneSurface<F>, int, int>(),
      // Batch norm's values for each channel
      each<MomentsOfSums<F>, F, F, F, F, F>(), each<NormalizingFactors, F, F, F, F, F, F, F, F>(),
      each<GradientFactors<F>, F, F, F, F, F, F, F>(), each<nn::MoveTowards<F>, F, F, F, F>(),
      each<nn::FoldNorm, F, F, F, F, F, F>(),
      // Images and losses
      mapped<imagenet::Standardize, F, F, F>(), mapped<KnownTruth<F>, F>(), folded<Add, MaskedSmoothL1, F, F, F>(),
      mapped<MaskedSmoothL1Gradient, F, F, F, F>(), mapped<DivideOrZero, F, F>(),
      folded<Add, stereo::TruthShare, F, F, F>(), folded<Add, stereo::ExpectedMiss, F, F, F>(), folded<Add, MaskedDistance, F, F, F>(),
      mapped<NonZero, F>(), folded<Add, NonZero, F>(), mapped<MaskedLength, F, F>(),
      // The optimiser
      each_of<Assign, F, 2>(), each_of<nn::AdamUpdate<F>, F, 4>(), each_of<nn::AssignUnlessFinite<F>, F, 2>(),
      each<nn::AdamStart, nn::AdamFactors<F>, Index, F, F>(), each<Assign, Index, Index>(), folded<Add, Square, F>(),
      mapped<nn::ClippingScale<F>, F>(), each_of<nn::NesterovMomentum<F>, F, 3>(), each_of<nn::MuonUpdate<F>, F, 2>(),
      each_of<nn::MoveAverage<F>, F, 2>(), mapped<nn::OverNorm, F, F>(), mapped<nn::NewtonSchulz, F, F, F, F>()};
}
// clang-format on

/// Nothing calls this, but the compiler cannot know that.
auto all_loops() { return std::tuple{loops_of_activations<float>(), loops_of_activations<bf16>(), loops_of_floats()}; }

}  // namespace agd::gpu
