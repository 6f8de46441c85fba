// One queue stands for all streams. New memory holds NaNs, and while no kernel runs it is poisoned, so that the
// sanitizer also stops a host that touches the GPU's memory.

#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

struct CUevent_st {
  long position = 0;  ///< How much work had been queued when it was recorded.
};
struct CUgraph_st {
  std::vector<std::function<void()>> work;
  std::vector<std::shared_ptr<void>> memory;
  std::set<void*> unfreed;
  bool spoilt = false;
};
struct CUgraphExec_st {
  CUgraph_st graph;
};

namespace emulation {
namespace {

constexpr std::size_t capacity = std::size_t{1} << 30;

struct Gpu {
  std::map<void*, std::size_t> blocks;
  std::deque<std::function<void()>> queue;
  long queued = 0;
  std::optional<CUgraph_st> recording;

  long finished() const { return queued - std::ssize(queue); }

  void push(std::function<void()> work) {
    queue.push_back(std::move(work));
    ++queued;
  }

  cudaError_t run_until(long position) {
    if (recording) return spoil_graph();
    if (finished() >= position) return cudaSuccess;
    ++counts.waits;
    for (const auto& [address, bytes] : blocks) __asan_unpoison_memory_region(address, bytes);
    while (finished() < position) {
      const std::function<void()> work = std::move(queue.front());
      queue.pop_front();
      work();
    }
    for (const auto& [address, bytes] : blocks) __asan_poison_memory_region(address, bytes);
    return cudaSuccess;
  }

  cudaError_t spoil_graph() {
    if (recording) recording->spoilt = true;
    return cudaErrorInvalidValue;
  }

  bool owns(const void* address) const {
    const auto after = blocks.upper_bound(const_cast<void*>(address));
    return after != blocks.begin() && address < static_cast<char*>(std::prev(after)->first) + std::prev(after)->second;
  }

  void free_in_order(void* address) {
    push([this, address] {
      blocks.erase(address);
      std::free(address);
    });
  }
};
Gpu& device() {
  static Gpu& instance = *new Gpu;
  return instance;
}

}  // namespace

void enqueue(std::function<void()> work) {
  if (auto& graph = device().recording) return graph->work.push_back(std::move(work));
  ++counts.launches;
  device().push(std::move(work));
}

}  // namespace emulation

using emulation::device;

cudaError_t cudaDriverGetVersion(int* version) { return *version = 13000, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return properties->name = "emulation", cudaSuccess;
}
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "the emulation refuses this call"; }

cudaError_t cudaMalloc(void** address, std::size_t bytes) {
  if (bytes > emulation::capacity || posix_memalign(address, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*address, 0xff, bytes);
  __asan_poison_memory_region(*address, bytes);
  device().blocks[*address] = bytes;
  return cudaSuccess;
}
cudaError_t cudaMallocHost(void** address, std::size_t bytes) { return *address = std::malloc(bytes), cudaSuccess; }
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps*) { return *pool = &device(), cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, std::size_t) { return cudaSuccess; }
cudaError_t cudaDeviceGraphMemTrim(int) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** address, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  const cudaError_t status = cudaMalloc(address, bytes);
  if (auto& graph = device().recording; graph && status == cudaSuccess) {
    graph->unfreed.insert(*address);
    graph->memory.emplace_back(*address, [](void* block) { device().free_in_order(block); });
  }
  return status;
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t) {
  if (auto& graph = device().recording)
    return graph->unfreed.erase(address) == 1 ? cudaSuccess : device().spoil_graph();
  device().free_in_order(address);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  if (device().owns(to) == (kind == cudaMemcpyDeviceToHost) ||
      device().owns(from) == (kind == cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  emulation::enqueue([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, int) { return *stream = new CUstream_st, cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return device().run_until(device().queued); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, int) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) { return event->position = device().queued, cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return device().finished() < event->position ? cudaErrorNotReady : cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return device().run_until(event->position); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
  if (stream == nullptr || device().recording) return cudaErrorInvalidValue;
  device().recording.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  auto recorded = std::exchange(device().recording, std::nullopt);
  if (!recorded || recorded->spoilt || !recorded->unfreed.empty()) return cudaErrorInvalidValue;
  *graph = new CUgraph_st(std::move(*recorded));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  return *ready = new CUgraphExec_st{*graph}, cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t) {
  ++emulation::counts.graph_launches;
  for (const auto& work : ready->graph.work) device().push(work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) { return delete ready, cudaSuccess; }
