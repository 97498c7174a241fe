#include "../kernel.h"

_Static_assert(K % 4 == 0, "the rows of weights go in fours");

KERNEL(const f32 X[restrict T][K], const f32 W[restrict K][N], const i32 n[restrict 1], f32 out[restrict T][N]) {
  memset(out, 0, T * sizeof out[0]);
  for (int t = 0; t < min_int(*n, T); t++)
    for (int k = 0; k < K; k += 4)
      for (int o = 0; o < N; o++)
        for (int r = 0; r < 4; r++) out[t][o] += X[t][k + r] * W[k + r][o];
}
