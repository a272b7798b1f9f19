#include "nn/whitening.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "autograd/ops.h"
#include "nn/init.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using SquareMatrix = std::vector<std::vector<double>>;

SquareMatrix identity_matrix(size_t size) {
  SquareMatrix matrix(size, std::vector<double>(size));
  for (size_t i = 0; i < size; ++i) matrix[i][i] = 1;
  return matrix;
}

/// The matrix's rows as filters, and then the same rows negated.
Tensor with_both_signs(const SquareMatrix& rows, int64_t window) {
  std::vector<float> values;
  for (const double sign : {1, -1}) {
    for (const std::vector<double>& row : rows) {
      for (const double value : row) values.push_back(static_cast<float>(sign * value));
    }
  }
  const int64_t size = std::ssize(rows);
  return Tensor::from(values, {2 * size, window, window, size / (window * window)});
}

Tensor unmeasured_filters(int64_t channels, int64_t window) {
  if (channels < 1 || window < 1)
    fail("Whitening: it cannot have {} channels and a window of {}", channels, window);
  return with_both_signs(identity_matrix(window * window * channels), window);
}

/// The mean over all patches of each pair of a patch's values multiplied.
SquareMatrix patch_covariance(const Tensor& images, int64_t window) {
  constexpr int64_t kImagesAtOnce = 50;
  const int64_t size = window * window * images.dim(-1);
  const Tensor take_patch = unmeasured_filters(images.dim(-1), window).rows(0, size);
  const auto count = static_cast<double>(images.dim(0) * (images.dim(1) - window + 1) *
                                         (images.dim(2) - window + 1));
  SquareMatrix covariance(size, std::vector<double>(size));
  for (int64_t first = 0; first < images.dim(0); first += kImagesAtOnce) {
    const Tensor some = images.rows(first, std::min(kImagesAtOnce, images.dim(0) - first));
    const Variable patches = reshape(conv2d(some, take_patch), {-1, size});
    const std::vector<double> sums =
        matmul(permute(patches, {1, 0}), patches).value().to_vector<double>();
    for (int64_t i = 0; i < size * size; ++i) covariance[i / size][i % size] += sums[i] / count;
  }
  return covariance;
}

void rotate_pair(double& a, double& b, double cosine, double sine) {
  b = sine * std::exchange(a, cosine * a - sine * b) + cosine * b;
}

/// Jacobi's method, for a symmetric matrix. Each rotation makes one element off the diagonal zero,
/// and a few sweeps leave only the eigenvalues. It returns the eigenvectors, as rows.
SquareMatrix diagonalise(SquareMatrix& matrix) {
  constexpr int kSweeps = 12;
  SquareMatrix vectors = identity_matrix(matrix.size());
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (size_t p = 0; p < matrix.size(); ++p) {
      for (size_t q = p + 1; q < matrix.size(); ++q) {
        if (matrix[p][q] == 0) continue;
        const double angle = std::atan(2 * matrix[p][q] / (matrix[q][q] - matrix[p][p])) / 2;
        const double cosine = std::cos(angle);
        const double sine = std::sin(angle);
        for (std::vector<double>& row : matrix) rotate_pair(row[p], row[q], cosine, sine);
        for (size_t i = 0; i < matrix.size(); ++i) {
          rotate_pair(matrix[p][i], matrix[q][i], cosine, sine);
          rotate_pair(vectors[p][i], vectors[q][i], cosine, sine);
        }
      }
    }
  }
  return vectors;
}

}  // namespace

Whitening::Whitening(int64_t channels, int64_t window)
    : weight(add_buffer("weight", unmeasured_filters(channels, window),
                        /*file_order=*/{0, 3, 1, 2})),
      bias(add_parameter("bias", initial_bias(weight.shape(), Init::Torch))) {}

// NOLINTNEXTLINE(readability-make-member-function-const): it writes to the filters.
void Whitening::measure(const Tensor& images, double epsilon) {
  const int64_t window = weight.dim(1);
  if (images.shape().size() != 4 || images.dim(3) != weight.dim(3) ||
      std::min(images.dim(1), images.dim(2)) < window) {
    fail("Whitening: it needs images of {} channels and at least {} pixels a side, but got {}",
         weight.dim(3), window, to_string(images.shape()));
  }
  SquareMatrix covariance = patch_covariance(images.to(Device::Cpu).to(DType::F32), window);
  SquareMatrix filters = diagonalise(covariance);
  for (size_t i = 0; i < filters.size(); ++i) {
    for (double& value : filters[i]) value /= std::sqrt(covariance[i][i] + epsilon);
  }
  Tensor stored = weight.value();
  stored.copy_from(with_both_signs(filters, window).to(stored.dtype()).to(stored.device()));
}

bool Whitening::is_measured() const {
  return weight.value().to_vector() != unmeasured_filters(weight.dim(3), weight.dim(1)).to_vector();
}

Variable Whitening::forward(const Variable& x) { return conv2d(x, weight, bias); }

}  // namespace fovea
