#pragma once

// The program's place among the processes that `mpirun` started.

#include <cstdlib>
#include <memory>

#include "agd/core/team.hpp"
#ifdef AGD_MPI
#include "agd/train/mpi.hpp"
#endif
#ifdef AGD_NCCL
#include "agd/cuda/nccl.hpp"
#endif

namespace app {

/// Open MPI tells it before MPI starts, which takes a while and which a single process can thus skip.
struct Launch {
  static int told(const char* name, int otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? std::atoi(value) : otherwise;
  }

  int ranks = told("OMPI_COMM_WORLD_SIZE", 1), rank = told("OMPI_COMM_WORLD_RANK", 0);
  int ranks_here = told("OMPI_COMM_WORLD_LOCAL_SIZE", 1), rank_here = told("OMPI_COMM_WORLD_LOCAL_RANK", 0);

  /// The ranks of one host share its cores.
  int threads() const { return std::clamp(int(std::thread::hardware_concurrency()) / ranks_here, 1, agd::threads()); }

  std::shared_ptr<agd::Team> team([[maybe_unused]] bool on_gpus) const {
    if (ranks == 1) return std::make_shared<agd::Team>();
#ifdef AGD_MPI
    if (!on_gpus) return std::make_shared<agd::train::MpiTeam>();
#ifdef AGD_NCCL
    return agd::gpu_team(std::make_shared<agd::train::MpiTeam>());
#else
    agd::fail("cannot train on ", ranks, " GPUs: this program was built without NCCL");
#endif
#else
    agd::fail("cannot train on ", ranks, " ranks: this program was built without MPI");
#endif
  }
};

}  // namespace app
