#pragma once

#include <dirent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "agd/io/bytes.hpp"

namespace agd::io {

using Path = std::filesystem::path;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Larger files are refused before memory is taken for them.
constexpr Index max_file_bytes = Index{1} << 32;

/// In lower case, with its dot.
inline std::string extension(const Path& path) {
  std::string text = path.extension().string();
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

inline std::string read_file(const Path& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  require(error != std::errc::not_supported, "cannot read ", path.string(), ": it is a pipe or a device");
  require(!error, "cannot read ", path.string(), ": ", error.message());
  require(size <= max_file_bytes, "cannot read ", path.string(), ": it is beyond the limit of 4 GB");
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string bytes(size, '\0');
  if (!file || std::fread(bytes.data(), 1, size, file.get()) != size) {
    fail("cannot read ", path.string(), ": ", std::strerror(errno));
  }
  return bytes;
}

/// `read()`, with the file's name put before any error.
template <class Read>
auto about_file(const Path& path, const Read& read) try {
  return read();
} catch (const Error& error) {
  fail("cannot read ", path.string(), ": ", error.what());
}

/// The same for `decode(bytes of the file)`.
template <class Decode>
auto decode_file(const Path& path, Decode decode) {
  const std::string bytes = read_file(path);
  return about_file(path, [&] {
    require(!bytes.empty(), "the file is empty");
    return decode(std::string_view(bytes));
  });
}

/// A file that appears whole or not at all: it is written under a temporary name, and `commit` renames it.
class PendingFile {
 public:
  explicit PendingFile(Path path) : path_(std::move(path)) {
    std::error_code error;
    target_ = std::filesystem::weakly_canonical(path_, error);  // Writes through a link instead of replacing it.
    require(!error, "cannot write ", path_.string(), ": ", error.message());
    require(!std::filesystem::exists(target_) || std::filesystem::is_regular_file(target_), "cannot write ",
            path_.string(), ": it is a folder or a device");
    temporary_ = target_.parent_path() / join(".agd-", std::random_device{}(), ".part");
    file_.reset(std::fopen(temporary_.c_str(), "wbx"));
    check(file_ != nullptr);
  }
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() { std::remove(temporary_.c_str()); }

  void write(std::string_view bytes) {
    check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size() && std::fflush(file_.get()) == 0 &&
          fsync(fileno(file_.get())) == 0);
  }

  void commit() {
    struct stat replaced {};
    if (stat(target_.c_str(), &replaced) == 0) fchmod(fileno(file_.get()), replaced.st_mode);
    check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot write ", path_.string(), ": ", std::strerror(errno));
  }

  Path path_, target_, temporary_;
  File file_{nullptr, std::fclose};
};

/// Removes what a `PendingFile` left in the folder when its process was killed.
inline void remove_unfinished_files(const Path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Path name = entry.path().filename();
    if (name.string().starts_with(".agd-") && name.extension() == ".part") std::filesystem::remove(entry);
  }
}

/// Replaces the file atomically.
inline void write_file(const Path& path, std::string_view bytes) {
  PendingFile file(path);
  file.write(bytes);
  file.commit();
}

/// Fails now, before a long computation, if `write_file` could not create the file.
inline void require_writable(const Path& path) { const PendingFile trial(path); }

inline void require_ending(const Path& output, std::string_view ending) {
  require(extension(output) == ending, "cannot write ", output.string(), ": its name must end in ", ending);
}

inline void require_not_input(const Path& output, std::initializer_list<Path> inputs) {
  for (std::error_code absent; const Path& input : inputs) {
    require(!std::filesystem::equivalent(output, input, absent), "cannot write ", output.string(),
            ": it is one of the inputs");
  }
}

/// All three of those.
inline void require_output(const Path& output, std::string_view ending, std::initializer_list<Path> inputs) {
  require_ending(output, ending);
  require_not_input(output, inputs);
  require_writable(output);
}

inline void make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  require(!error, "cannot create the folder ", path.string(), ": ", error.message());
}

/// While the result lives, nobody else can lock the folder. A file system without locks lets everybody.
inline std::shared_ptr<void> lock_folder(const Path& path) {
  DIR* const folder = opendir(path.c_str());
  if (folder == nullptr) fail("cannot open ", path.string(), ": ", std::strerror(errno));
  std::shared_ptr<void> lock(folder, closedir);
  const bool taken = flock(dirfd(folder), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  require(!taken, path.string(), " is in use by another run");
  return lock;
}

}  // namespace agd::io
