#include "agd/precompiled.hpp"

namespace agd {

AGD_KERNELS_OF_FLOATS(template);
AGD_KERNELS_OF_ACTIVATIONS(template, bf16);
AGD_CONVOLUTIONS(template, double);

}  // namespace agd
