#pragma once

#include <cstdint>
#include <string>

#include "agd/core/tensor.hpp"
#include "agd/io/file.hpp"

namespace agd::io {

/// NumPy's format, version 1.0.
inline std::string encode_npy(const Tensor<float>& tensor) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const Index extent : tensor.shape()) header += std::to_string(extent) + ", ";
  header += "), }";
  std::string bytes("\x93NUMPY\x01\x00", 8);
  const auto length = static_cast<std::uint16_t>(round_up(std::ssize(header) + 11, 64) - 10);  // Aligns the data.
  header.resize(length - 1, ' ');
  append_bytes(bytes, &length, 1);
  bytes += header + '\n';
  append_bytes(bytes, tensor.dense().data(), tensor.count());
  return bytes;
}

}  // namespace agd::io
