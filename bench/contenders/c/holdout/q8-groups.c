#include "../kernel.h"

_Static_assert(K == 64 * G, "the groups are whole");

KERNEL(const f32 x[restrict K], const i8 Q[restrict K][N], const f32 S[restrict G][N], f32 out[restrict N]) {
  memset(out, 0, N * sizeof(f32));
  for (int g = 0; g < G; g++) {
    f32 sums[N] = {0};
    for (int k = 64 * g; k < 64 * (g + 1); k += 4)
      for (int n = 0; n < N; n++)
        for (int r = 0; r < 4; r++) sums[n] += x[k + r] * Q[k + r][n];
    for (int n = 0; n < N; n++) out[n] += sums[n] * S[g][n];
  }
}
