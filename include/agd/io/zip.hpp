#pragma once

#include <zip.h>
#include <zlib.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "agd/io/file.hpp"

namespace agd::io {

inline std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Reads the files of a zip archive, whose bytes must outlive it.
class ZipReader {
 public:
  explicit ZipReader(std::string_view bytes) : size_(bytes.size()) {
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!zip_) zip_source_free(source);
    require(zip_ && zip_get_name(zip_.get(), 0, 0) != nullptr, "its zip archive is damaged or truncated");
  }

  std::string first_name() const { return zip_get_name(zip_.get(), 0, 0); }
  bool has(const std::string& name) const { return zip_name_locate(zip_.get(), name.c_str(), 0) >= 0; }

  std::string read(const std::string& name) const {
    zip_stat_t facts;
    require(zip_stat(zip_.get(), name.c_str(), 0, &facts) == 0, "its zip archive is without ", name.substr(0, 200));
    require(facts.size <= 8 * size_, name, " is far larger than its zip archive");
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(zip_.get(), name.c_str(), 0), zip_fclose);
    std::string bytes(facts.size, '\0');
    const bool whole = file && zip_fread(file.get(), bytes.data(), facts.size) == zip_int64_t(facts.size);
    require(whole && (facts.crc == 0 || facts.crc == checksum(bytes)), name, " is damaged");  // PyTorch may leave it 0.
    return bytes;
  }

 private:
  std::size_t size_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

/// Writes a zip archive without compression, one file at a time. It appears, whole, with `commit`.
class ZipWriter {
 public:
  explicit ZipWriter(const Path& path) : path_(path), file_(path) {}

  void add(const std::string& name, std::string_view bytes) {
    constexpr std::uint16_t version = 20, utf8_names = 0x800, stored = 0, midnight = 0, first_day_of_1980 = 0x21;
    const auto size = static_cast<std::uint32_t>(bytes.size());
    const std::string description = packed(version, utf8_names, stored, midnight, first_day_of_1980, checksum(bytes),
                                           size, size, static_cast<std::uint16_t>(name.size()), std::uint16_t{0});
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
