// A block's threads as fibers, which give way to each other at barriers. The order of blocks and of threads turns
// round again and again, so that a missing barrier changes the result.

#include <cuda_runtime.h>
#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "agd/core/error.hpp"

namespace emulation {
namespace {

struct Fiber {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(std::size_t{32} << 10);
};

struct Scheduler {
  ucontext_t context{};
  const void* stack = nullptr;
  std::size_t stack_size = 0;
  const std::function<void()>* body = nullptr;
  std::vector<unsigned> unstarted;
  std::vector<Fiber*> idle, waiting;
  Fiber* running = nullptr;
};
Scheduler& scheduler = *new Scheduler;

void give_way(std::vector<Fiber*>& list) {
  void* frames = nullptr;
  list.push_back(scheduler.running);
  __sanitizer_start_switch_fiber(&frames, scheduler.stack, scheduler.stack_size);
  swapcontext(&scheduler.running->context, &scheduler.context);
  __sanitizer_finish_switch_fiber(frames, &scheduler.stack, &scheduler.stack_size);
}

/// One fiber serves thread after thread, until one of them meets a barrier.
void serve_threads() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_size);
  for (;; give_way(scheduler.idle)) {
    while (!scheduler.unstarted.empty()) {
      threadIdx.x = scheduler.unstarted.back();
      scheduler.unstarted.pop_back();
      (*scheduler.body)();
    }
  }
}

void resume(Fiber* fiber) {
  void* frames = nullptr;
  scheduler.running = fiber;
  __sanitizer_start_switch_fiber(&frames, fiber->stack.data(), fiber->stack.size());
  swapcontext(&scheduler.context, &fiber->context);
  __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
}

Fiber* idle_fiber() {
  if (!scheduler.idle.empty()) {
    Fiber* const fiber = scheduler.idle.back();
    scheduler.idle.pop_back();
    return fiber;
  }
  static auto& all = *new std::vector<Fiber*>;
  getcontext(&all.emplace_back(new Fiber)->context);
  Fiber* const fiber = all.back();
  fiber->context.uc_stack = {fiber->stack.data(), 0, fiber->stack.size()};
  makecontext(&fiber->context, serve_threads, 0);
  fiber->context.uc_stack = {};  // Or the sanitizer would forget the stack's guards at each switch.
  return fiber;
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread) {
  static bool backwards = false;
  backwards = !backwards;
  scheduler.body = &thread;
  blockDim.x = threads;
  for (unsigned block = 0; block < blocks; ++block) {
    blockIdx.x = backwards ? blocks - 1 - block : block;
    for (unsigned i = 0; i < threads; ++i)
      scheduler.unstarted.push_back(backwards == (block % 2 == 0) ? i : threads - 1 - i);
    while (!scheduler.unstarted.empty()) resume(idle_fiber());
    while (!scheduler.waiting.empty()) {
      const std::vector<Fiber*> arrived = std::exchange(scheduler.waiting, {});
      agd::require(arrived.size() == threads, "only ", arrived.size(), " of ", threads, " threads reached a barrier");
      std::for_each(arrived.rbegin(), arrived.rend(), resume);
    }
  }
}

}  // namespace emulation

void __syncthreads() {  // NOLINT(bugprone-reserved-identifier)
  const dim3 own = threadIdx;
  emulation::give_way(emulation::scheduler.waiting);
  threadIdx = own;
}
