#pragma once

#include <zlib.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "agd/io/file.hpp"

namespace agd::io {

/// Writes a zip archive without compression, one file at a time. It appears, whole, with `commit`.
class ZipWriter {
 public:
  explicit ZipWriter(const Path& path) : path_(path), file_(path) {}

  void add(const std::string& name, std::string_view bytes) {
    constexpr std::uint16_t version = 20, utf8_names = 0x800, stored = 0, midnight = 0, first_day_of_1980 = 0x21;
    const auto crc = static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
    const auto size = static_cast<std::uint32_t>(bytes.size());
    const std::string description = packed(version, utf8_names, stored, midnight, first_day_of_1980, crc, size, size,
                                           static_cast<std::uint16_t>(name.size()), std::uint16_t{0});
    const std::string entry = "PK\3\4" + description + name + std::string(bytes);
    require(entries_ < UINT16_MAX && written_ + entry.size() < UINT32_MAX, "cannot write ", path_.string(),
            ": it is beyond the limit of 4 GB and 65,535 files");
    const std::string no_comment_or_attributes(10, '\0');
    directory_ += "PK\1\2" + packed(version) + description + no_comment_or_attributes + packed(written_) + name;
    file_.write(entry);
    written_ += entry.size();
    ++entries_;
  }

  void commit() {
    constexpr std::uint16_t disk = 0, comment_bytes = 0;
    const auto directory_bytes = static_cast<std::uint32_t>(directory_.size());
    file_.write(directory_ + "PK\5\6" +
                packed(disk, disk, entries_, entries_, directory_bytes, written_, comment_bytes));
    file_.commit();
  }

 private:
  template <class... Numbers>
  static std::string packed(Numbers... numbers) {
    std::string bytes;
    (append_bytes(bytes, &numbers, 1), ...);
    return bytes;
  }

  Path path_;
  PendingFile file_;
  std::string directory_;
  std::uint32_t written_ = 0;
  std::uint16_t entries_ = 0;
};

}  // namespace agd::io
