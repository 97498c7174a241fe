#include "../kernel.h"

KERNEL(const f32 x[restrict M][K], const f16 w[restrict N][K], const f32 bias[restrict N], f32 out[restrict M][N]) {
  // All the rows go together, so that a weight is widened once.
  for (int n = 0; n < N; n++) {
    f32 sums[M] = {0};
    for (int k = 0; k < K; k++)
      for (int i = 0; i < M; i++) sums[i] += x[i][k] * widen(w[n][k]);
    for (int i = 0; i < M; i++) out[i][n] = sums[i] + bias[n];
  }
}
