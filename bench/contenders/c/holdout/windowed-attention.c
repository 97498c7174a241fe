#include "../kernel.h"

KERNEL(const f32 Q[restrict HEADS][T][D], const f32 K[restrict HEADS][T][D], const f32 V[restrict HEADS][T][D],
       f32 out[restrict HEADS][T][D]) {
  static f32 weights[SPAN];
  for (int h = 0; h < HEADS; h++)
    for (int i = 0; i < T; i++) {
      int first = max_int(i - SPAN + 1, 0);
      attend(i + 1 - first, D, D, Q[h][i], K[h][first], V[h][first], weights, out[h][i]);
    }
}
