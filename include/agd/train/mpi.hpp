#pragma once

// Link `agd::mpi` for this. MPI's default is to end the whole job on an error of its own.

#include <mpi.h>

#include <exception>
#include <vector>

#include "agd/core/team.hpp"

namespace agd::train {

/// All the processes of an MPI job, with tensors on the CPU. It starts MPI unless the program has.
class MpiTeam : public Team {
 public:
  MpiTeam() {
    int provided = 0;
    MPI_Initialized(&was_running_);
    if (was_running_ == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  MpiTeam(const MpiTeam&) = delete;
  MpiTeam& operator=(const MpiTeam&) = delete;

  /// A rank that fails must not wait for the others. When it exits without finalising, `mpirun` ends them.
  ~MpiTeam() override {
    if (was_running_ == 0 && std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  void sum(float* data, Index count) override {
    MPI_Allreduce(MPI_IN_PLACE, data, checked(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }

  void start_sum(float* data, Index count) override {
    MPI_Iallreduce(MPI_IN_PLACE, data, checked(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &pending_.emplace_back());
    int done = 0;  // Transfers move on only during calls into MPI.
    MPI_Testall(checked(std::ssize(pending_)), pending_.data(), &done, MPI_STATUSES_IGNORE);
  }

  void finish_sums() override {
    MPI_Waitall(checked(std::ssize(pending_)), pending_.data(), MPI_STATUSES_IGNORE);
    pending_.clear();
  }

  bool any(bool own) override {
    float votes = own ? 1 : 0;
    sum(&votes, 1);
    return votes > 0;
  }

 private:
  static int checked(Index count) {
    require(count <= INT32_MAX, "MPI cannot sum ", count, " numbers at once");
    return static_cast<int>(count);
  }

  int was_running_ = 0;
  std::vector<MPI_Request> pending_;
};

}  // namespace agd::train
