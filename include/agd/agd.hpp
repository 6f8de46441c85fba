#pragma once

// The tensor library in one include. Models, files and stereo tools have headers of their own.

#include "agd/autodiff/gradient_check.hpp"
#include "agd/autodiff/recompute.hpp"
#include "agd/autodiff/tape.hpp"
#include "agd/core/print.hpp"
#include "agd/core/random.hpp"
#include "agd/nn/adam.hpp"
#include "agd/nn/attention.hpp"
#include "agd/nn/batch_norm.hpp"
#include "agd/nn/conv.hpp"
#include "agd/nn/conv_norm.hpp"
#include "agd/nn/guards.hpp"
#include "agd/nn/module.hpp"
#include "agd/nn/recompute.hpp"
#include "agd/nn/replayed.hpp"
#include "agd/ops/arithmetic.hpp"
#include "agd/ops/batch_norm.hpp"
#include "agd/ops/cast.hpp"
#include "agd/ops/channel_attention.hpp"
#include "agd/ops/conv.hpp"
#include "agd/ops/cost_volume.hpp"
#include "agd/ops/criss_cross.hpp"
#include "agd/ops/elementary.hpp"
#include "agd/ops/layout.hpp"
#include "agd/ops/matmul.hpp"
#include "agd/ops/peak.hpp"
#include "agd/ops/reduce.hpp"
#include "agd/ops/relu.hpp"
#include "agd/ops/smooth_l1.hpp"
#include "agd/ops/soft_argmin.hpp"
#include "agd/ops/softmax.hpp"
#include "agd/ops/upsample.hpp"

#ifdef AGD_PRECOMPILED
#include "agd/precompiled.hpp"
#endif
