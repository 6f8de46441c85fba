#include "agd/models/agdnet.hpp"

namespace agd::agdnet {

template std::vector<Estimate<OnCpu>> Network<OnCpu>::estimates<float>(const OnCpu&, const OnCpu&, Index) const;
template std::vector<Estimate<OnCpu>> Network<OnCpu>::estimates<bf16>(const OnCpu&, const OnCpu&, Index) const;

}  // namespace agd::agdnet
