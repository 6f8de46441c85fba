#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

#include "agd/core/shape.hpp"

namespace agd {

/// The processors that this process may run on.
inline int available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

/// Runs numbered tasks on the calling thread and `size() - 1` workers, which start with the first job.
class ThreadPool {
 public:
  static constexpr int max_size = 1024;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop_workers(); }

  int size() const { return size_; }

  void resize(int threads) {
    require(threads >= 1 && threads <= max_size, "the number of threads must be from 1 to ", max_size, ", not ",
            threads);
    while (busy_.exchange(true)) std::this_thread::yield();
    stop_workers();
    size_ = threads;
    busy_ = false;
  }

  /// Calls `task(i)` for each i below `count`, and rethrows an exception of theirs. A job that finds the pool busy,
  /// because it is nested or comes from another thread, runs on its caller alone.
  template <class Task>
  void run(Index count, const Task& task) {
    run(count, &task, [](const void* erased, Index i) { (*static_cast<const Task*>(erased))(i); });
  }

 private:
  using Call = void (*)(const void*, Index);

  void run(Index count, const void* task, Call call) {
    if (count <= 1 || size_ == 1 || busy_.exchange(true)) {
      for (Index i = 0; i < count; ++i) call(task, i);
      return;
    }
    start_workers();
    task_ = task;
    call_ = call;
    count_ = count;
    unfinished_ = count;
    unclaimed_ = count;
    ++job_;
    job_.notify_all();
    work();
    while (unfinished_ > 0) std::this_thread::yield();
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_ = false;
    if (failure) std::rethrow_exception(failure);
  }

  // The job cannot end while a claimed task is unfinished, so its fields are safe to read after a claim.
  void work() {
    for (Index left = unclaimed_--; left > 0; left = unclaimed_--) {
      try {
        call_(task_, count_ - left);
      } catch (...) {
        const std::lock_guard lock(failure_mutex_);
        failure_ = std::current_exception();
      }
      --unfinished_;
    }
  }

  void serve(unsigned last_job) {
    while (true) {
      // The next layer is usually microseconds away, and waking from sleep takes longer than that.
      const auto bedtime = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
      while (job_ == last_job && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
      job_.wait(last_job);
      last_job = job_;
      if (stopping_) return;
      work();
    }
  }

  void start_workers() {
    try {
      while (std::ssize(workers_) + 1 < size_) workers_.emplace_back(&ThreadPool::serve, this, job_.load());
    } catch (const std::exception& error) {
      busy_ = false;
      fail("cannot start ", size_, " threads: ", error.what());
    }
  }

  void stop_workers() {
    stopping_ = true;
    ++job_;
    job_.notify_all();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    stopping_ = false;
  }

  std::vector<std::thread> workers_;
  std::atomic<int> size_ = available_cores();
  std::atomic<bool> busy_ = false, stopping_ = false;
  std::atomic<unsigned> job_ = 0;
  std::atomic<Index> unclaimed_ = 0, unfinished_ = 0;
  const void* task_ = nullptr;
  Call call_ = nullptr;
  Index count_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

inline ThreadPool& thread_pool() {
  static ThreadPool pool;
  return pool;
}

inline int threads() { return thread_pool().size(); }

/// Sets how many threads compute, the caller included: with 1, none is started. The default is one a core.
inline void set_threads(int count) { thread_pool().resize(count); }

/// Calls `task(i)` for each i below `count`, in any order and on any thread.
template <class Task>
void parallel_for(Index count, const Task& task) {
  thread_pool().run(count, task);
}

}  // namespace agd
