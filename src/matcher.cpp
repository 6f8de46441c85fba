#include "agd/io/image.hpp"
#include "agd/stereo/network_engine.hpp"

template agd::Tensor<float> agd::io::read_image(const Path&);

namespace agd::stereo {

AGD_CPU_ENGINES(template, float);
AGD_CPU_ENGINES(template, bf16);

}  // namespace agd::stereo
