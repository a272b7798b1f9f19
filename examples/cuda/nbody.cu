// All-pairs gravity. A thread sums the pull on one body, while its block walks through all bodies
// a tile at a time in shared memory. A float4 holds position and mass, so one load fetches a body.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const int kBodies = 333;
static const int kTile = 64;
static const float kSofteningSquared = 0.01f;  // Keeps close pulls finite, and a body's own zero.

__device__ __forceinline__ void add_pull(float4 body, float4 other, float3* acceleration) {
  float3 r = make_float3(other.x - body.x, other.y - body.y, other.z - body.z);
  float inverse_distance = rsqrtf(r.x * r.x + r.y * r.y + r.z * r.z + kSofteningSquared);
  float scale = other.w * inverse_distance * inverse_distance * inverse_distance;
  acceleration->x += scale * r.x;
  acceleration->y += scale * r.y;
  acceleration->z += scale * r.z;
}

__global__ void __launch_bounds__(kTile)
    gravity(const float4* bodies, float3* accelerations, int n) {
  __shared__ float4 tile[kTile];
  const float4 massless = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
  int i = blockIdx.x * kTile + threadIdx.x;
  float4 body = i < n ? bodies[i] : massless;  // Threads past the end stay, to load tiles.
  float3 acceleration = {0.0f, 0.0f, 0.0f};

  for (int first = 0; first < n; first += kTile) {
    int other = first + threadIdx.x;
    tile[threadIdx.x] = other < n ? bodies[other] : massless;
    __syncthreads();  // The tile is whole before anyone reads it.
#pragma unroll 8
    for (int j = 0; j < kTile; j++) add_pull(body, tile[j], &acceleration);
    __syncthreads();  // Everyone has read it before the next tile replaces it.
  }
  if (i < n) accelerations[i] = acceleration;
}

static bool matches_host(const float4* bodies, int i, float3 acceleration) {
  double x = 0, y = 0, z = 0;
  for (int j = 0; j < kBodies; j++) {
    double dx = bodies[j].x - bodies[i].x;
    double dy = bodies[j].y - bodies[i].y;
    double dz = bodies[j].z - bodies[i].z;
    double scale = bodies[j].w / pow(dx * dx + dy * dy + dz * dz + kSofteningSquared, 1.5);
    x += scale * dx;
    y += scale * dy;
    z += scale * dz;
  }
  return fabs(acceleration.x - x) + fabs(acceleration.y - y) + fabs(acceleration.z - z) < 1e-4;
}

int main() {
  float4* bodies = (float4*)malloc(kBodies * sizeof(float4));
  float3* accelerations = (float3*)calloc(kBodies, sizeof(float3));
  for (int i = 0; i < kBodies; i++) {
    float mass = (1.0f + i % 3) / kBodies;
    bodies[i] = make_float4(sinf(1.3f * i), cosf(0.7f * i), sinf(2.9f * i), mass);
  }

  float4* d_bodies;
  float3* d_accelerations;
  cudaMalloc((void**)&d_bodies, kBodies * sizeof(float4));
  cudaMalloc((void**)&d_accelerations, kBodies * sizeof(float3));
  cudaMemcpy(d_bodies, bodies, kBodies * sizeof(float4), cudaMemcpyHostToDevice);
  gravity<<<(kBodies + kTile - 1) / kTile, kTile>>>(d_bodies, d_accelerations, kBodies);
  cudaMemcpy(accelerations, d_accelerations, kBodies * sizeof(float3), cudaMemcpyDeviceToHost);
  cudaFree(d_bodies);
  cudaFree(d_accelerations);

  bool right = cudaGetLastError() == cudaSuccess;
  for (int i = 0; i < kBodies; i++) right &= matches_host(bodies, i, accelerations[i]);
  free(bodies);
  free(accelerations);
  printf("gravity among %d bodies: %s\n", kBodies, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
