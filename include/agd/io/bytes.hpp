#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

#include "agd/core/shape.hpp"

namespace agd::io {

static_assert(std::endian::native == std::endian::little, "the file formats are read and written as little-endian");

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
