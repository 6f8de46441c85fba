#pragma once

// Matrices in MATLAB's files. This header needs matio.

#include <matio.h>

#include <memory>

#include "agd/core/tensor.hpp"
#include "agd/io/file.hpp"

namespace agd::io {

/// matio reads a compressed matrix that was cut short as zeros, so the lengths are checked here.
inline void require_whole_matlab_file(std::string_view bytes) {
  if (bytes.size() < 128 || bytes.substr(124, 4) != std::string_view("\0\1IM", 4)) return;  // Not of version 5.
  for (ByteReader in{bytes.substr(128)}; !in.rest.empty();) {
    in.take(4);
    in.take(in.number<std::uint32_t>());
  }
}

/// The real matrix of this name, as [rows, columns].
inline Tensor<double> read_matlab_matrix(const Path& path, const char* name) {
  decode_file(path, require_whole_matlab_file);
  Mat_LogInitFunc("agd", [](int, char*) {});  // Otherwise matio prints its complaints.
  const std::unique_ptr<mat_t, int (*)(mat_t*)> file(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
  require(file != nullptr, "cannot read ", path.string(), ": it is not a MATLAB file");
  const std::unique_ptr<matvar_t, void (*)(matvar_t*)> matrix(Mat_VarReadInfo(file.get(), name), Mat_VarFree);
  constexpr std::size_t most = 100'000;
  require(matrix && matrix->rank == 2 && matrix->isComplex == 0 && matrix->class_type >= MAT_C_DOUBLE &&
              matrix->class_type <= MAT_C_UINT64 && std::max(matrix->dims[0], matrix->dims[1]) <= most &&
              matrix->dims[0] * matrix->dims[1] <= most,
          "cannot read ", path.string(), ": it has no real matrix called ", name, " of at most ", most, " numbers");
  matrix->class_type = MAT_C_DOUBLE;  // matio converts to the class that it is told.
  const auto by_column = Tensor<double>::zeros({Index(matrix->dims[1]), Index(matrix->dims[0])});
  require(by_column.count() == 0 ||
              Mat_VarReadDataLinear(file.get(), matrix.get(), by_column.data(), 0, 1, int(by_column.count())) == 0,
          "cannot read ", path.string(), ": the matrix ", name, " is damaged");
  return by_column.viewed(by_column.view().permute({1, 0}));
}

}  // namespace agd::io
