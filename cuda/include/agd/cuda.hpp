#pragma once

// `Tensor<T, Cuda>`, for `float` and `bf16`. Any C++ compiler reads this header; link `agd::cuda` for the kernels.

#include "agd/cuda/device.hpp"
#include "agd/cuda/kernels.hpp"
