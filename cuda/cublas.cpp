// Runs a `Gemm` on cuBLASLt.

#include <cublasLt.h>

#include <bit>
#include <cstdint>

#include "agd/cuda/queue.hpp"
#include "gemm.hpp"

namespace agd::gpu {
namespace {

void check(cublasStatus_t status) {
  require(status == CUBLAS_STATUS_SUCCESS, "cuBLASLt failed in a matrix product: ", cublasLtGetStatusString(status));
}

template <class Setter, class Descriptor, class Attribute, class Value>
void set(Setter setter, Descriptor& descriptor, Attribute attribute, Value value) {
  check(setter(&descriptor, attribute, &value, sizeof value));
}

cublasLtMatrixLayoutOpaque_t layout_of(const Matrices& m, Index batch) {
  cublasLtMatrixLayoutOpaque_t layout;
  check(cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, m.rows, m.columns, m.leading));
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
  set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, m.batch_step);
  return layout;
}

/// In bytes, of every matrix of the stack. The heuristics assume 256 unless told.
std::uint32_t alignment_of(const Matrices& m) {
  return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(m.data) | m.batch_step * sizeof(float) | 256);
}

}  // namespace

void run_gemm(const Gemm& gemm) {
  require(gemm.batch <= INT32_MAX, "matmul: ", gemm.batch, " matrices are too many for the GPU");
  const Turn turn;
  static cublasLtHandle_t handle = nullptr;
  if (handle == nullptr) check(cublasLtCreate(&handle));

  cublasLtMatmulDescOpaque_t product;
  check(cublasLtMatmulDescInit(&product, turn.tf32_allowed() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                               CUDA_R_32F));
  const auto operation = [](const Matrices& m) -> std::int32_t { return m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  set(cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_TRANSA, operation(gemm.a));
  set(cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_TRANSB, operation(gemm.b));
  auto a = layout_of(gemm.a, gemm.batch), b = layout_of(gemm.b, gemm.batch), c = layout_of(gemm.c, gemm.batch);

  cublasLtMatmulPreferenceOpaque_t preference;
  check(cublasLtMatmulPreferenceInit(&preference));
  const auto prefer = [&](auto what, auto value) {
    set(cublasLtMatmulPreferenceSetAttribute, preference, what, value);
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{32} << 20);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm.a));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm.b));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(gemm.c));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(gemm.c));
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle, &product, &a, &b, &c, &c, &preference, 1, &choice, &found));
  check(found > 0 ? choice.state : CUBLAS_STATUS_NOT_SUPPORTED);

  const auto workspace = Cuda::allocate(static_cast<Index>(choice.workspaceSize));
  const float one = 1, zero = 0;
  check(cublasLtMatmul(handle, &product, &one, gemm.a.data, &a, gemm.b.data, &b, &zero, gemm.c.data, &c,
                       const_cast<float*>(gemm.c.data), &c, &choice.algo, workspace.get(), choice.workspaceSize,
                       turn.stream()));
}

}  // namespace agd::gpu
