#include "../kernel.h"

KERNEL(const f32 x[restrict N][D], f32 out[restrict D][D]) {
  static f32 centred[D][N];
  f32 sums[D] = {0};
  for (int n = 0; n < N; n++)
    for (int i = 0; i < D; i++) sums[i] += x[n][i];
  for (int n = 0; n < N; n++)
    for (int i = 0; i < D; i++) centred[i][n] = x[n][i] - sums[i] / N;
  // The result is symmetric, so only half of it is computed.
  for (int i = 0; i < D; i++)
    for (int j = 0; j <= i; j++) out[i][j] = out[j][i] = dot(N, centred[i], centred[j]) / (N - 1);
}
