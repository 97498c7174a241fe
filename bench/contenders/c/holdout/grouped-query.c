#include "../kernel.h"

KERNEL(const f32 q[restrict HEADS][D], const f32 keys[restrict T][KV][D], const f32 values[restrict T][KV][D],
       f32 out[restrict HEADS][D]) {
  static f32 weights[T];
  for (int h = 0; h < HEADS; h++) attend(T, D, KV * D, q[h], keys[0][h / 4], values[0][h / 4], weights, out[h]);
}
