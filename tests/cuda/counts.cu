// Kernels of one warp, whose counts can be worked out by hand.
struct Three {
  float a, b, c;
};
struct Four {
  float a, b, c, d;
};
struct alignas(16) AlignedFour {
  float a, b, c, d;
};
struct alignas(16) AlignedEight {
  float values[8];
};
struct TwoDoubles {
  double a, b;
};
struct ThreeDoubles {
  double a, b, c;
};
struct ThreeBytes {
  char a, b, c;
};

// Those that start with `ptx_` are compared with nvcc's instructions.
template <class T>
__global__ void ptx_copy(const T* in, T* out) {
  out[threadIdx.x] = in[threadIdx.x];
}

__global__ void ptx_store_braces(const float4*, float4* out) {
  const float x = threadIdx.x;
  out[threadIdx.x] = float4{x, x + 1, x + 2, x + 3};
}

__global__ void ptx_sum_members(const float4* in, float4* out) {
  const int i = threadIdx.x;
  out[i].x = in[i].x + in[i].y + in[i].z + in[i].w;
}

__global__ void ptx_store_members(const AlignedFour*, AlignedFour* out) {
  const float x = threadIdx.x;
  out[threadIdx.x] = {x, x + 1, x + 2, x + 3};
}

__global__ void store_through_cast(float* out) {
  const float x = threadIdx.x;
  reinterpret_cast<float4*>(out)[threadIdx.x] = float4{x, x, x, x};
}

__global__ void store_to_shared(float*) {
  __shared__ float4 cells[32];
  const float x = threadIdx.x;
  cells[threadIdx.x] = float4{x, x, x, x};
}

__global__ void triangle(float* matrix) {
  float sum = 0;
  for (unsigned row = 0; row < 32; ++row) {
    if (row >= threadIdx.x)                   // The branch.
      sum += matrix[row * 32 + threadIdx.x];  // The loads.
  }
  matrix[1024 + threadIdx.x] = sum;
}

__global__ void add_to_one(float* out) { atomicAdd(out, 1.0F); }
__global__ void add_to_own(float* out) { atomicAdd(out + threadIdx.x, 1.0F); }

template <int kThreads>
__global__ void fill(float* out) {
  out[blockIdx.x * kThreads + threadIdx.x] = 1;
}

__global__ void much_shared(float*) {
  __shared__ float cells[10 << 10];
  cells[threadIdx.x] = 1;
}

template <class T>
T* zeros(int count = 32) {
  T* block;
  cudaMalloc(&block, count * sizeof(T));
  cudaMemset(block, 0, count * sizeof(T));
  return block;
}

template <class... T>
void copy_each() {
  (ptx_copy<<<1, 32>>>(zeros<T>(), zeros<T>()), ...);
}

int main() {
  copy_each<Three, Four, AlignedFour, AlignedEight, TwoDoubles, ThreeDoubles, ThreeBytes, float2,
            float3, float4, double2, uchar4>();
  ptx_store_braces<<<1, 32>>>(nullptr, zeros<float4>());
  ptx_sum_members<<<1, 32>>>(zeros<float4>(), zeros<float4>());
  ptx_store_members<<<1, 32>>>(nullptr, zeros<AlignedFour>());
  for (auto kernel :
       {store_through_cast, store_to_shared, triangle, add_to_one, add_to_own, much_shared})
    kernel<<<1, 32>>>(zeros<float>(2048));
  fill<1><<<1024, 1>>>(zeros<float>(1024));
  fill<128><<<8, 128>>>(zeros<float>(1024));
}
