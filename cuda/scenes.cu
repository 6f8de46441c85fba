// The generic loop, compiled for the functors that render scenes.

#include "agd/cuda/loops.cuh"
#include "agd/stereo/scene/render.hpp"

namespace agd {

using Numbers = const View<int>&;
template void for_each(Cuda, scene::FindSurface, const View<scene::Hit>&, const View<float>&, Numbers, Numbers,
                       Numbers);
template void for_each(Cuda, scene::Expose, const View<scene::Vec3>&, Numbers, Numbers, Numbers);
template void for_each(Cuda, scene::Develop, const View<scene::Vec3>&, Numbers, Numbers, Numbers);

}  // namespace agd
