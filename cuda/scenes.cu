// The generic loop, compiled for the functors that render scenes.

#include "agd/cuda/loops.cuh"
#include "agd/stereo/scene/render.hpp"

namespace agd {

using Numbers = const View<int>&;
template void for_each(Cuda, scene::EachPixel<scene::Shade>, Numbers, Numbers, Numbers);
template void for_each(Cuda, scene::EachPixel<scene::Expose>, Numbers, Numbers, Numbers);
template void for_each(Cuda, scene::EachPixel<scene::Develop>, Numbers, Numbers, Numbers);

}  // namespace agd
