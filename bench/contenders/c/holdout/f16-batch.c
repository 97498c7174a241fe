#include "../kernel.h"

_Static_assert(K % 4 == 0, "the rows of weights go in fours");

KERNEL(const f32 X[restrict B][K], const f16 W[restrict K][N], f32 out[restrict B][N]) {
  // Four rows of weights at a time are widened once, for the whole batch.
  static f32 rows[4][N];
  memset(out, 0, B * sizeof out[0]);
  for (int k = 0; k < K; k += 4) {
    for (int r = 0; r < 4; r++)
      for (int n = 0; n < N; n++) rows[r][n] = widen(W[k + r][n]);
    for (int b = 0; b < B; b++)
      for (int n = 0; n < N; n++)
        for (int r = 0; r < 4; r++) out[b][n] += X[b][k + r] * rows[r][n];
  }
  for (int b = 0; b < B; b++)
    for (int n = 0; n < N; n++) out[b][n] = max_f32(out[b][n], 0);
}
