// Sums over the GPUs of a team. They all run on a stream of their own, which the main stream waits for when it must.

#include <nccl.h>

#include <algorithm>
#include <array>

#include "agd/cuda/nccl.hpp"
#include "agd/cuda/queue.hpp"

namespace agd {
namespace {

void check(ncclResult_t status, const char* action) {
  require(status == ncclSuccess, "NCCL failed while ", action, ": ", ncclGetErrorString(status));
}

/// The first rank's, sent as a sum to which the others add zeros.
ncclUniqueId shared_id(Team& hosts) {
  ncclUniqueId id{};
  if (hosts.rank == 0) check(ncclGetUniqueId(&id), "starting");
  std::array<float, sizeof id.internal> bytes{};
  std::ranges::copy(id.internal, bytes.begin());
  hosts.sum(bytes.data(), std::ssize(bytes));
  std::ranges::transform(bytes, id.internal, [](float byte) { return static_cast<char>(byte); });
  return id;
}

class NcclTeam : public Team {
 public:
  explicit NcclTeam(std::shared_ptr<Team> hosts) : Team(*hosts), hosts_(std::move(hosts)) {
    const gpu::Turn turn;
    gpu::check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "making a stream");
    gpu::check(cudaEventCreateWithFlags(&handover_, cudaEventDisableTiming), "making an event");
    check(ncclCommInitRank(&members_, size, shared_id(*hosts_), rank), "joining the other GPUs");
  }
  NcclTeam(const NcclTeam&) = delete;
  NcclTeam& operator=(const NcclTeam&) = delete;

  ~NcclTeam() override {
    std::uncaught_exceptions() > 0 ? ncclCommAbort(members_) : ncclCommDestroy(members_);
    gpu::check_later(cudaEventDestroy(handover_));
    gpu::check_later(cudaStreamDestroy(stream_));
  }

  void sum(float* data, Index count) override {
    start_sum(data, count);
    finish_sums();
  }

  void start_sum(float* data, Index count) override {
    const gpu::Turn turn;
    hand_over(turn.stream(), stream_);
    check(ncclAllReduce(data, data, count, ncclFloat, ncclSum, members_, stream_), "summing");
  }

  void finish_sums() override {
    const gpu::Turn turn;
    hand_over(stream_, turn.stream());
  }

  /// A trainer asks once a step, which is when a lost connection comes to light.
  bool any(bool own) override {
    ncclResult_t status = ncclSuccess;
    check(ncclCommGetAsyncError(members_, &status), "summing");
    check(status, "summing");
    return hosts_->any(own);
  }

 private:
  void hand_over(cudaStream_t from, cudaStream_t to) const {
    gpu::check(cudaEventRecord(handover_, from), "ordering two streams");
    gpu::check(cudaStreamWaitEvent(to, handover_), "ordering two streams");
  }

  std::shared_ptr<Team> hosts_;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t handover_ = nullptr;
  ncclComm_t members_ = nullptr;
};

}  // namespace

std::shared_ptr<Team> gpu_team(std::shared_ptr<Team> hosts) { return std::make_shared<NcclTeam>(std::move(hosts)); }

}  // namespace agd
