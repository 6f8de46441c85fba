// Copies between the host and the GPU, of which only `download` waits.

#include <cstring>
#include <vector>

#include "agd/cuda/launch.cuh"

namespace agd {
namespace gpu {
namespace {

/// A few bytes travel as a kernel's argument, which is quicker than a copy and which a graph keeps.
struct Parcel {
  static constexpr Index capacity = 2048;
  unsigned char bytes[capacity];
};

__global__ void unpack_parcel(const __grid_constant__ Parcel parcel, Index count, unsigned char* to) {
  if (const Index i = thread_index(); i < count) to[i] = parcel.bytes[i];
}

/// Pinned memory, which the GPU reads while the host goes on, and as much on the GPU. A tensor's own memory may still
/// serve queued kernels, so a copy straight into it would have to wait for them.
struct Stage {
  static constexpr Index capacity = Index{4} << 20;
  void *host = nullptr, *device = nullptr;
  cudaEvent_t done = nullptr;
};

bool is_busy(const Stage& stage) {
  const cudaError_t status = cudaEventQuery(stage.done);
  check(status == cudaErrorNotReady ? cudaSuccess : status, "copying");
  if (status == cudaErrorNotReady) cudaGetLastError();  // It is no failure, so the caller's checks must not find it.
  return status == cudaErrorNotReady;
}

/// A stage that nothing uses. Only a host that is `most` stages ahead of the GPU has to wait for one.
std::shared_ptr<const Stage> idle_stage(const Turn&) {
  constexpr std::size_t most = 32;
  static auto& stages = *new std::vector<std::shared_ptr<const Stage>>;  // The least recently used come first.
  const auto oldest = std::find_if(stages.begin(), stages.end(), [](const auto& s) { return s.use_count() == 1; });
  if (oldest != stages.end() && (stages.size() >= most || !is_busy(**oldest))) {
    check(cudaEventSynchronize((*oldest)->done), "copying");
    std::rotate(oldest, oldest + 1, stages.end());
    return stages.back();
  }
  Stage stage;
  check(cudaMallocHost(&stage.host, Stage::capacity), "pinning 4 MB for copies");
  check(cudaMalloc(&stage.device, Stage::capacity), "allocating 4 MB for copies");
  check(cudaEventCreateWithFlags(&stage.done, cudaEventDisableTiming), "making an event");
  return stages.emplace_back(std::make_shared<const Stage>(stage));
}

void upload_by_stage(const Turn& turn, void* device, const void* host, Index bytes) {
  static cudaStream_t copies = nullptr;
  if (copies == nullptr) check(cudaStreamCreateWithFlags(&copies, cudaStreamNonBlocking), "making a stream");
  const auto stage = idle_stage(turn);
  std::memcpy(stage->host, host, bytes);
  check(cudaMemcpyAsync(stage->device, stage->host, bytes, cudaMemcpyHostToDevice, copies), "uploading");
  check(cudaEventRecord(stage->done, copies), "uploading");
  check(cudaStreamWaitEvent(turn.stream(), stage->done), "uploading");
  check(cudaMemcpyAsync(device, stage->device, bytes, cudaMemcpyDeviceToDevice, turn.stream()), "uploading");
  check(cudaEventRecord(stage->done, turn.stream()), "uploading");
}

void upload_by_parcel(const Turn&, void* device, const void* host, Index bytes) {
  Parcel parcel{};
  std::memcpy(parcel.bytes, host, bytes);
  launch_threads(unpack_parcel, bytes, parcel, bytes, static_cast<unsigned char*>(device));
}

}  // namespace
}  // namespace gpu

void Cuda::upload(void* device, const void* host, Index bytes) {
  const gpu::Turn turn;
  const bool parcels = bytes <= gpu::Parcel::capacity || turn.capturing();
  const Index piece = parcels ? gpu::Parcel::capacity : gpu::Stage::capacity;
  for (Index at = 0; at < bytes; at += piece) {
    (parcels ? gpu::upload_by_parcel : gpu::upload_by_stage)(
        turn, static_cast<char*>(device) + at, static_cast<const char*>(host) + at, std::min(piece, bytes - at));
  }
}

void Cuda::download(void* host, const void* device, Index bytes) {
  const gpu::Turn turn;
  require(!turn.capturing(), "a tensor cannot be read while a graph is recorded");
  if (bytes > 0) gpu::check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, turn.stream()), "downloading");
  synchronize();
}

std::function<void(void*)> Cuda::download_later(const void* device, Index bytes) {
  constexpr Index piece = gpu::Stage::capacity;
  const gpu::Turn turn;
  require(!turn.capturing(), "a tensor cannot be read while a graph is recorded");
  std::vector<std::shared_ptr<const gpu::Stage>> stages;
  for (Index at = 0; at < bytes; at += piece) {
    const gpu::Stage& stage = *stages.emplace_back(gpu::idle_stage(turn));
    gpu::check(cudaMemcpyAsync(stage.host, static_cast<const char*>(device) + at, std::min(piece, bytes - at),
                               cudaMemcpyDeviceToHost, turn.stream()),
               "downloading");
    gpu::check(cudaEventRecord(stage.done, turn.stream()), "downloading");
  }
  return [stages, bytes](void* host) {
    for (Index at = 0; at < bytes; at += piece) {
      gpu::check(cudaEventSynchronize(stages[at / piece]->done), "running kernels");
      std::memcpy(static_cast<char*>(host) + at, stages[at / piece]->host, std::min(Index{piece}, bytes - at));
    }
  };
}

}  // namespace agd
