// Dense layers through cuBLAS, in fp32. It is built where its header is found.
#include <cublas_v2.h>

#include "kernels/copy/copy.h"
#include "kernels/cuda/vendor_library.h"
#include "kernels/matmul/matmul.h"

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

// cuBLAS is column-major, so it sees every matrix transposed, and is asked for c' = b' a'.
void matmul(const Matmul& call, const Context& context) {
  if (call.bias) broadcast(call.bias, call.c);
  const float one = 1;
  const float kept = call.bias || call.c.accumulate ? 1 : 0;
  const auto form = [](const Matrix& matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const auto pitch = [](const Matrix& matrix) { return static_cast<int>(matrix.tensor.dim(1)); };
  const auto columns = static_cast<int>(call.b.columns());
  check(CUBLAS(cublasSgemm_v2)(handle_for(context), form(call.b), form(call.a), columns,
                               static_cast<int>(call.a.rows()), static_cast<int>(call.a.columns()),
                               &one, call.b.tensor.data(), pitch(call.b), call.a.tensor.data(),
                               pitch(call.a), &kept, call.c.tensor.data(), columns));
}

const Row<Matmul> row({.name = "cublas",
                       .device = Device::Cuda,
                       .rung = 2,
                       .supports =
                           [](const Matmul& call) {
                             return std::max({call.a.rows(), call.a.columns(), call.b.columns()}) <
                                    INT32_MAX;
                           },
                       .workspace = [](const Matmul& /*call*/) { return kWorkspaceFloats; },
                       .launch = matmul,
                       .is_vendor = true,
                       .is_available = [] { return library().is_loaded(); }});

}  // namespace
}  // namespace fovea::kernels
