// Lab 7. Add two vectors. This kernel is right, but one thread does all the work. Share it among
// the threads of 4 to 16 blocks, however long the vectors are. A thread may then have several
// elements to add, and neighbouring threads should take neighbouring elements.

// Your turn.
__global__ void add_kernel(const float* a, const float* b, float* sum, int count) {
  for (int i = 0; i < count; ++i) sum[i] = a[i] + b[i];
}

// `a`, `b` and `sum` are on the device.
void add(const float* a, const float* b, float* sum, int count) {
  add_kernel<<<1, 1>>>(a, b, sum, count);
}
