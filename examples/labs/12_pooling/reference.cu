// What the answers are compared with.
#include "lab.h"

// Calls visit(in, out) with the index of each output and of each input in its window.
template <class Visit>
static void for_each_pair(const Pool& pool, Visit visit) {
  for (int out = 0; out < pool.outputs(); ++out) {
    const int pixel = out / pool.channels, channel = out % pool.channels;
    for (int tap = 0; tap < pool.window * pool.window; ++tap) {
      const int row = pixel / pool.out_width() * pool.stride - pool.padding + tap / pool.window;
      const int column = pixel % pool.out_width() * pool.stride - pool.padding + tap % pool.window;
      if (row < 0 || row >= pool.height || column < 0 || column >= pool.width) continue;
      visit((row * pool.width + column) * pool.channels + channel, out);
    }
  }
}

void pool_forward(Pool pool, const float* x, float* y) {
  for (int out = 0; out < pool.outputs(); ++out) y[out] = 0;
  for_each_pair(pool, [&](int in, int out) { y[out] += x[in] / (pool.window * pool.window); });
}

void pool_backward(Pool pool, const float* dy, float* dx) {
  for (int in = 0; in < pool.inputs(); ++in) dx[in] = 0;
  for_each_pair(pool, [&](int in, int out) { dx[in] += dy[out] / (pool.window * pool.window); });
}
