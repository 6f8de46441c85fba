#pragma once

#include <dirent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "agd/core/shape.hpp"

namespace agd::io {

static_assert(std::endian::native == std::endian::little, "the file formats are read and written as little-endian");

using Path = std::filesystem::path;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Larger files and images are refused before memory is taken for them.
constexpr Index max_file_bytes = Index{1} << 32;
constexpr Index max_image_side = 32768, max_image_pixels = Index{1} << 27;

inline void require_image_size(Index height, Index width) {
  require(height > 0 && width > 0, "the image has no pixels");
  require(height <= max_image_side && width <= max_image_side && height * width <= max_image_pixels, "an image of ",
          width, "x", height, " is beyond the limit of ", max_image_side, " a side and ", max_image_pixels, " pixels");
}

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

/// The same for a result whose name must end in `ending`, and which must not replace one of its `inputs`.
inline void require_output(const Path& path, std::string_view ending, std::initializer_list<Path> inputs) {
  require(extension(path) == ending, "cannot write ", path.string(), ": its name must end in ", ending);
  for (std::error_code error; const Path& input : inputs)
    require(!std::filesystem::equivalent(path, input, error), "cannot write ", path.string(), ": it is an input");
  require_writable(path);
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

/// Takes things off the front of some bytes.
struct ByteReader {
  std::string_view rest;

  std::string_view take(std::uint64_t count) {
    require(count <= rest.size(), "the file is truncated");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view line() {
    const std::string_view text = take(rest.find('\n'));
    take(1);
    return text;
  }
};

template <class T>
void append_bytes(std::string& bytes, const T* values, Index count) {
  bytes.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

}  // namespace agd::io
