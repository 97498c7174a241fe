#include "../kernel.h"

_Static_assert(OUT % 4 == 0, "the rows of weights go in fours");

KERNEL(const u8 A[restrict B][IN], const i8 W[restrict OUT][IN], const i32 bias[restrict OUT],
       i32 out[restrict B][OUT]) {
  // Sums of products of 16-bit numbers become dot instructions.
  static i16 rows[B][IN], weights[4][IN];
  for (int b = 0; b < B; b++)
    for (int i = 0; i < IN; i++) rows[b][i] = A[b][i];
  for (int o = 0; o < OUT; o += 4) {
    for (int r = 0; r < 4; r++)
      for (int i = 0; i < IN; i++) weights[r][i] = W[o + r][i];
    for (int b = 0; b < B; b++) {
      i32 sums[4] = {0};
#pragma clang loop vectorize_width(8)
      for (int i = 0; i < IN; i++)
        for (int r = 0; r < 4; r++) sums[r] += rows[b][i] * weights[r][i];
      for (int r = 0; r < 4; r++) out[b][o + r] = sums[r] + bias[o + r];
    }
  }
}
