// The stream, the memory pool and graphs.

#include "agd/cuda/queue.hpp"

#include <atomic>
#include <cstdint>

#include "agd/core/scoped.hpp"

namespace agd {
namespace {

using gpu::check;

struct Queue {
  std::recursive_mutex mutex;
  int device = 0;
  cudaStream_t stream = nullptr, own_stream = nullptr;
  cudaEvent_t handover = nullptr;
  cudaMemPool_t pool = nullptr;  ///< Null until the GPU has started.
  Cuda::Usage usage;
  bool capturing = false, tf32_allowed = false;
  std::atomic<cudaError_t> unreported = cudaSuccess;
};

/// Never destroyed, so tensors may have static lifetime.
Queue& queue() {
  static auto* const instance = new Queue;
  return *instance;
}

void start(Queue& q) {
  int driver = 0, count = 0;
  check(cudaDriverGetVersion(&driver), "asking for the driver");
  require(driver > 0, "CUDA is not available: no NVIDIA driver is installed");
  const cudaError_t found = cudaGetDeviceCount(&count);
  require(found == cudaSuccess, "CUDA is not available: ", cudaGetErrorString(found));
  require(q.device >= 0 && q.device < count, "there is no GPU ", q.device, "; this machine has ", count);
  check(cudaSetDevice(q.device), "starting the GPU");
  check(cudaStreamCreateWithFlags(&q.own_stream, cudaStreamNonBlocking), "making a stream");
  check(cudaEventCreateWithFlags(&q.handover, cudaEventDisableTiming), "making an event");
  q.stream = q.own_stream;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = q.device;
  check(cudaMemPoolCreate(&q.pool, &properties), "making a memory pool");
  std::uint64_t keep = UINT64_MAX;  // By default a pool gives its free memory back at each synchronisation.
  check(cudaMemPoolSetAttribute(q.pool, cudaMemPoolAttrReleaseThreshold, &keep), "making a memory pool");
}

void release(void* address, Index bytes) noexcept {
  Queue& q = queue();
  const std::lock_guard lock(q.mutex);
  q.usage.live -= bytes;
  gpu::check_later(cudaSetDevice(q.device));
  gpu::check_later(cudaFreeAsync(address, q.stream));
}

}  // namespace

void gpu::check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the caller's next own check would find it again.
  fail("CUDA failed while ", action, ": ", cudaGetErrorString(status));
}

void gpu::check_later(cudaError_t status) noexcept {
  if (status != cudaSuccess) queue().unreported = status;
}

gpu::Turn::Turn() : lock_(queue().mutex) {
  Queue& q = queue();
  if (q.pool == nullptr) start(q);
  check(cudaSetDevice(q.device), "choosing the GPU");
  check(q.unreported.exchange(cudaSuccess), "freeing memory");
}

cudaStream_t gpu::Turn::stream() const { return queue().stream; }
bool gpu::Turn::capturing() const { return queue().capturing; }
bool gpu::Turn::tf32_allowed() const { return queue().tf32_allowed; }

std::shared_ptr<void> Cuda::allocate(Index bytes) {
  const gpu::Turn turn;
  Queue& q = queue();
  void* address = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&address, std::max<Index>(bytes, 1), q.pool, q.stream);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    fail("out of GPU memory: a tensor needs ", divide_up(bytes, 1 << 20), " MB beside the ", q.usage.live >> 20,
         " MB in use");
  }
  check(status, "allocating memory");
  q.usage.live += bytes;
  q.usage.peak = std::max(q.usage.peak, q.usage.live);
  return {address, [bytes](void* freed) { release(freed, bytes); }};
}

void Cuda::synchronize() {
  const gpu::Turn turn;
  check(cudaStreamSynchronize(turn.stream()), "running kernels");
}

std::function<void()> Cuda::capture(const std::function<void()>& work) {
  const gpu::Turn turn;
  trim();  // A graph has memory of its own, and what the pool keeps from an ordinary run would double that.
  Queue& q = queue();
  const Scoped own(q.stream, q.own_stream);  // The caller's may be the default stream, which cannot be captured.
  const Scoped capturing(q.capturing, true);
  check(cudaStreamBeginCapture(q.stream, cudaStreamCaptureModeThreadLocal), "starting a graph");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(q.stream, &graph);
  const std::unique_ptr<CUgraph_st, void (*)(cudaGraph_t)> owned(
      graph, [](cudaGraph_t old) { gpu::check_later(cudaGraphDestroy(old)); });
  if (failure) std::rethrow_exception(failure);
  check(ended, "recording a graph");

  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph, 0), "preparing a graph");
  const std::shared_ptr<CUgraphExec_st> shared(
      ready, [](cudaGraphExec_t old) { gpu::check_later(cudaGraphExecDestroy(old)); });
  return [shared] {
    const gpu::Turn replay;
    check(cudaGraphLaunch(shared.get(), replay.stream()), "launching a graph");
  };
}

void Cuda::select(int index) {
  Queue& q = queue();
  const std::lock_guard lock(q.mutex);
  require(q.pool == nullptr || index == q.device, "cannot change to GPU ", index, ": this process uses GPU ", q.device);
  q.device = index;
  const gpu::Turn starting;
}

std::string Cuda::name() {
  const gpu::Turn turn;
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, queue().device), "asking for the GPU's name");
  return properties.name;
}

CUstream_st* Cuda::stream() { return gpu::Turn().stream(); }

void Cuda::set_stream(CUstream_st* stream) {
  const gpu::Turn turn;
  Queue& q = queue();
  check(cudaEventRecord(q.handover, q.stream), "changing the stream");
  check(cudaStreamWaitEvent(stream, q.handover), "changing the stream");
  q.stream = stream;
}

void Cuda::allow_tf32(bool allowed) {
  const std::lock_guard lock(queue().mutex);
  queue().tf32_allowed = allowed;
}

Cuda::Usage Cuda::usage() {
  const std::lock_guard lock(queue().mutex);
  return queue().usage;
}

void Cuda::trim() {
  const gpu::Turn turn;
  synchronize();  // Only frees that the host has seen finish count.
  check(cudaMemPoolTrimTo(queue().pool, 0), "trimming the memory pool");
  check(cudaDeviceGraphMemTrim(queue().device), "trimming the graphs' memory");
}

}  // namespace agd
