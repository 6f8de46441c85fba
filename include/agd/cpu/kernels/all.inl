// Included by dispatch.hpp once for each instruction set, after its vector types and its few intrinsics.
// Each file builds on those above it.

struct Isa {};

// clang-format off
#include "agd/cpu/kernels/simd.inl"
#include "agd/cpu/kernels/prefetch.inl"
#include "agd/cpu/kernels/multiply.inl"
#include "agd/cpu/kernels/quantize.inl"
#include "agd/cpu/kernels/pixels.inl"
#include "agd/cpu/kernels/patches.inl"
#include "agd/cpu/kernels/conv_direct.inl"
#include "agd/cpu/kernels/direct_weight_gradient.inl"
#include "agd/cpu/kernels/conv_spread.inl"
#include "agd/cpu/kernels/winograd_transforms.inl"
#include "agd/cpu/kernels/winograd_tiles.inl"
#include "agd/cpu/kernels/winograd_forward.inl"
#include "agd/cpu/kernels/winograd_weight_gradient.inl"
#include "agd/cpu/kernels/blocked_product.inl"
#include "agd/cpu/kernels/conv.inl"
#include "agd/cpu/kernels/rows.inl"
#include "agd/cpu/kernels/channel_loops.inl"
#include "agd/cpu/kernels/cost_volume.inl"
#include "agd/cpu/kernels/attention.inl"
#include "agd/cpu/kernels/soft_argmin.inl"
// clang-format on
