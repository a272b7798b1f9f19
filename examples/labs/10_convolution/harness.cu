#include <fovea_test.h>

#include "lab.h"

void run_test(fovea::Test& test) {
  const Layer layer{test.argument(0), test.argument(1), test.argument(2), test.argument(3),
                    test.argument(4), test.argument(5), test.argument(6), test.argument(7)};
  const int inputs = layer.images * layer.height * layer.width * layer.channels;
  const float* x = test.input("x", test.random(inputs));
  const float* w = test.input("w", test.random(layer.filters * layer.patch_size()));
  const float* bias = test.input("bias", test.random(layer.filters));
  convolve(layer, x, w, bias, test.output("y", layer.out_pixels() * layer.filters));
}
