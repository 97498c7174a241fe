#include "../kernel.h"

KERNEL(const f32 q[restrict H][T][D], const f32 k[restrict H][T][D], const f32 v[restrict H][T][D],
       f32 out[restrict H][T][D]) {
  static f32 weights[T];
  for (int h = 0; h < H; h++)
    for (int i = 0; i < T; i++) attend(i + 1, D, D, q[h][i], k[h][0], v[h][0], weights, out[h][i]);
}
