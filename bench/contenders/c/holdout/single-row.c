#include "../kernel.h"

_Static_assert(K % 4 == 0, "the rows of weights go in fours");

KERNEL(const f32 x[restrict K], const f32 W[restrict K][N], f32 out[restrict N]) {
  memset(out, 0, N * sizeof(f32));
  for (int k = 0; k < K; k += 4)
    for (int n = 0; n < N; n++)
      for (int r = 0; r < 4; r++) out[n] += x[k + r] * W[k + r][n];
}
