#pragma once

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <fstream>
#include <string>

#include "agd/core/allocator.hpp"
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

/// The bytes that this process may have, by the machine's size and by any cap, less those in its tensors now.
inline Index memory_left() {
  struct sysinfo machine {};
  sysinfo(&machine);
  Index limit = std::min<Index>(Index(machine.totalram + machine.totalswap) * machine.mem_unit, control_group_limit());
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit cap{}; getrlimit(resource, &cap) == 0) limit = Index(std::min<rlim_t>(limit, cap.rlim_cur));
  }
  return std::max<Index>(limit - allocator().usage().live, 0);
}

}  // namespace agd::io
