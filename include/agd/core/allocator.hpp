#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#include <sys/resource.h>
#endif

#include "agd/core/shape.hpp"

namespace agd {

/// Whether `ulimit` caps the address space, so that even pages that are never touched count.
inline bool address_space_is_capped() {
#ifdef __linux__
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit cap{}; getrlimit(resource, &cap) == 0 && cap.rlim_cur != RLIM_INFINITY) return true;
  }
#endif
  return false;
}

/// Keeps freed memory for the next tensor, because faulting in fresh pages costs as much as a kernel.
/// Memory comes from the system in segments, which are split to fit and merged again when freed. Segments are large,
/// so that small blocks can merge into big ones; the pages that are never touched cost nothing.
class Allocator {
 public:
  struct Usage {
    Index live = 0;      ///< Bytes in tensors now.
    Index peak = 0;      ///< The most that `live` has been.
    Index reserved = 0;  ///< Bytes of address space held.
    Index requests = 0;  ///< Segments ever asked of the system.
  };

  explicit Allocator(Index segment_bytes) : segment_bytes_(segment_bytes) {}
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator() { release_idle_segments(); }

  /// Uninitialised memory, aligned to a cache line.
  std::byte* allocate(Index bytes) {
    require(bytes < Index{1} << 60, "out of memory: a tensor needs ", bytes >> 20, " MB");
    bytes = round_up(std::max<Index>(bytes, 1), cache_line);
    const std::lock_guard lock(mutex_);
    auto best = free_.lower_bound({bytes, nullptr});
    if (best == free_.end()) best = add_segment(bytes);
    require(best != free_.end(), "out of memory: a tensor needs ", bytes >> 20, " MB beside the ", usage_.live >> 20,
            " MB in use");
    const auto [size, address] = *best;
    free_.erase(best);
    if (size > bytes) add_free_block(address + bytes, size - bytes, false);
    blocks_[address].size = bytes;
    blocks_[address].free = false;
    usage_.live += bytes;
    usage_.peak = std::max(usage_.peak, usage_.live);
    return address;
  }

  /// Under a cap on the address space, takes room for so many more bytes of tensors now, or finds that there is none.
  bool reserve(Index bytes) {
    if (!address_space_is_capped()) return true;
    const std::lock_guard lock(mutex_);
    if (usage_.reserved - usage_.live >= bytes) return true;
    release_idle_segments();
    return add_segment(bytes - (usage_.reserved - usage_.live)) != free_.end();
  }

  void release(std::byte* address) {
    const std::lock_guard lock(mutex_);
    auto block = blocks_.find(address);
    usage_.live -= block->second.size;
    if (!block->second.starts_segment && std::prev(block)->second.free) {
      free_.erase({std::prev(block)->second.size, std::prev(block)->first});
      absorb_next(--block);
    }
    if (!ends_segment(block) && std::next(block)->second.free) absorb_next(block);
    add_free_block(block->first, block->second.size, block->second.starts_segment);
  }

  /// Gives the memory that holds no tensor back to the system.
  void trim() {
    const std::lock_guard lock(mutex_);
    release_idle_segments();
#ifdef __linux__
    for (const auto& [size, address] : free_) {
      void* start = address;
      std::size_t space = size;
      if (std::align(huge_page, huge_page, start, space) != nullptr)
        madvise(start, space / huge_page * huge_page, MADV_DONTNEED);
    }
#endif
  }

  Usage usage() const {
    const std::lock_guard lock(mutex_);
    return usage_;
  }

 private:
  struct Block {
    Index size;
    bool starts_segment;
    bool free;
  };
  using Blocks = std::map<std::byte*, Block>;
  using FreeBlocks = std::set<std::pair<Index, std::byte*>>;
  static constexpr Index cache_line = 64;
  static constexpr Index huge_page = Index{2} << 20;

  FreeBlocks::iterator add_free_block(std::byte* address, Index size, bool starts_segment) {
    blocks_[address] = {size, starts_segment, true};
    return free_.insert({size, address}).first;
  }

  bool ends_segment(Blocks::iterator block) {
    const auto next = std::next(block);
    return next == blocks_.end() || next->second.starts_segment;
  }

  void absorb_next(Blocks::iterator block) {
    const auto next = std::next(block);
    free_.erase({next->second.size, next->first});
    block->second.size += next->second.size;
    blocks_.erase(next);
  }

  FreeBlocks::iterator add_segment(Index needed) {
    release_idle_segments();  // They are too small, and jobs of growing size would pile them up.
    Index bytes = round_up(address_space_is_capped() ? needed : std::max(needed, segment_bytes_), huge_page);
    void* segment = ::operator new(bytes, std::align_val_t{huge_page}, std::nothrow);
    if (segment == nullptr) {  // The machine is smaller than a segment.
      bytes = round_up(needed, huge_page);
      segment = ::operator new(bytes, std::align_val_t{huge_page}, std::nothrow);
    }
    if (segment == nullptr) return free_.end();
#ifdef __linux__
    madvise(segment, bytes, MADV_HUGEPAGE);
#endif
    usage_.reserved += bytes;
    ++usage_.requests;
    return add_free_block(static_cast<std::byte*>(segment), bytes, true);
  }

  void release_idle_segments() {
    for (auto block = blocks_.begin(); block != blocks_.end();) {
      if (block->second.free && block->second.starts_segment && ends_segment(block)) {
        free_.erase({block->second.size, block->first});
        usage_.reserved -= block->second.size;
        ::operator delete(block->first, std::align_val_t{huge_page});
        block = blocks_.erase(block);
      } else {
        ++block;
      }
    }
  }

  Index segment_bytes_;
  mutable std::mutex mutex_;
  Blocks blocks_;
  FreeBlocks free_;
  Usage usage_;
};

/// The allocator of all CPU tensors. It is never destroyed, so tensors may have static lifetime.
inline Allocator& allocator() {
  static auto* const instance = new Allocator(Index{2} << 30);
  return *instance;
}

}  // namespace agd
