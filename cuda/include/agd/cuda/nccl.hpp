#pragma once

#include <memory>

#include "agd/core/team.hpp"

namespace agd {

/// The same processes as `hosts`, with tensors on their GPUs. Each must have selected a GPU of its own. Link
/// `agd::nccl` for this.
std::shared_ptr<Team> gpu_team(std::shared_ptr<Team> hosts);

}  // namespace agd
