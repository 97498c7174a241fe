#include "../kernel.h"

KERNEL(const f32 q[restrict H][D], const f32 k[restrict H][T][D], const f32 v[restrict H][T][D],
       f32 out[restrict H][D]) {
  static f32 weights[T];
  for (int h = 0; h < H; h++) attend(T, D, D, q[h], k[h][0], v[h][0], weights, out[h]);
}
