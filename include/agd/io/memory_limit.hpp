#pragma once

#include <sys/sysinfo.h>

#include <fstream>
#include <string>

#include "agd/core/allocator.hpp"
#include "agd/core/threads.hpp"
#include "agd/io/file.hpp"

namespace agd::io {

/// The least limit of this process's control group, which is how containers cap memory, and of those around it.
inline Index control_group_limit(const Path& memberships = "/proc/self/cgroup", const Path& root = "/sys/fs/cgroup") {
  Index least = std::numeric_limits<Index>::max();
  std::ifstream groups(memberships);
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    for (Path group = Path(line.substr(line.find('/'))).relative_path();; group = group.parent_path()) {
      std::ifstream file(unified ? root / group / "memory.max" : root / "memory" / group / "memory.limit_in_bytes");
      if (Index limit = 0; file >> limit) least = std::min(least, limit);
      if (group.empty()) break;
    }
  }
  return least;
}

/// Whether this process may have so many more bytes of tensors. `ulimit` makes a request fail, so it is tried; beyond
/// the other limits a process is killed, so they are looked up.
inline bool may_allocate(Index bytes) {
  struct sysinfo machine {};
  sysinfo(&machine);
  const Index limit = std::min(Index(machine.totalram + machine.totalswap) * machine.mem_unit, control_group_limit());
  parallel_for(threads(), [](Index) {});  // The pool's stacks come first.
  return bytes <= limit - allocator().usage().live && allocator().reserve(bytes);
}

}  // namespace agd::io
