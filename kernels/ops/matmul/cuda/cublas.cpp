// Dense layers through cuBLAS, with sums in fp32. It is built where its header is found.
#include <cublas_v2.h>

#include "kernels/copy/copy.h"
#include "kernels/cuda/vendor_library.h"
#include "kernels/dispatch.h"
#include "kernels/ops/binary/binary.h"
#include "kernels/ops/matmul/matmul.h"

#define CUBLAS(name) FOVEA_VENDOR_FUNCTION(library(), name)

namespace fovea::kernels {
namespace {

// With a workspace of ours, cuBLAS allocates nothing, and so can be part of a graph.
constexpr int64_t kWorkspaceFloats = int64_t{8} << 20;

const VendorLibrary& library() {
  static const VendorLibrary cublas("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR),
                                    FOVEA_VENDOR_FOLDER);
  return cublas;
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail("cuBLAS failed: {}", CUBLAS(cublasGetStatusString)(status));
}

cublasHandle_t handle_for(const Context& context) {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) check(CUBLAS(cublasCreate_v2)(&handle));
  check(CUBLAS(cublasSetStream_v2)(handle, static_cast<cudaStream_t>(context.stream)));
  check(CUBLAS(cublasSetWorkspace_v2)(handle, context.workspace, kWorkspaceFloats * sizeof(float)));
  return handle;
}

// The header overloads this name for C++, so the library's own function needs its type spelt out.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
static_assert(requires { static_cast<GemmEx*>(&cublasGemmEx); });

cudaDataType type_of(const Matrix& matrix) {
  if (matrix.tensor.dtype() == DType::BF16) return CUDA_R_16BF;
  return matrix.tensor.dtype() == DType::F16 ? CUDA_R_16F : CUDA_R_32F;
}

// cuBLAS is column-major, so it sees every matrix transposed, and is asked for c' = b' a'.
void multiply(const Matrix& a, const Matrix& b, const Output& c, const Context& context) {
  const float one = 1;
  const float kept = c.accumulate ? 1 : 0;
  const auto form = [](const Matrix& matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const auto pitch = [](const Matrix& matrix) { return static_cast<int>(matrix.tensor.dim(-1)); };
  const auto columns = static_cast<int>(b.columns());
  static auto* const gemm = library().find<GemmEx>("cublasGemmEx");
  check(gemm(handle_for(context), form(b), form(a), columns, static_cast<int>(a.rows()),
             static_cast<int>(a.columns()), &one, b.tensor.raw_data(), type_of(b), pitch(b),
             a.tensor.raw_data(), type_of(a), pitch(a), &kept, c.tensor.data(), CUDA_R_32F, columns,
             CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

// The bias is added before a 16-bit result is rounded, so that it is rounded only once.
void matmul(const Matmul& call, const Context& context) {
  if (!call.bias && call.c.tensor.dtype() == DType::F32)
    return multiply(call.a, call.b, call.c, context);
  const Tensor sums = Tensor::empty(call.c.tensor.shape(), Device::Cuda);
  multiply(call.a, call.b, {sums}, context);
  if (!call.bias) return broadcast(sums, call.c);
  run(Binary{BinaryKind::Add, sums, call.bias, call.c});
}

const Row<Matmul> row({.name = "cublas",
                       .device = Device::Cuda,
                       .rung = 2,
                       .supports =
                           [](const Matmul& call) {
                             return call.a.batch() == 1 &&
                                    std::max({call.a.rows(), call.a.columns(), call.b.columns()}) <
                                        INT32_MAX;
                           },
                       .workspace = [](const Matmul& /*call*/) { return kWorkspaceFloats; },
                       .launch = matmul,
                       .is_vendor = true,
                       .is_available = [] { return library().is_loaded(); },
                       .takes_16_bits = true});

}  // namespace
}  // namespace fovea::kernels
