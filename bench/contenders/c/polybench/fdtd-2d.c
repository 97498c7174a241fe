#include "../kernel.h"

KERNEL(const f64 ex0[restrict M][N], const f64 ey0[restrict M][N], const f64 hz0[restrict M][N],
       const f64 source[restrict STEPS], f64 out[restrict 3][M][N]) {
  f64(*restrict ex)[N] = out[0], (*restrict ey)[N] = out[1], (*restrict hz)[N] = out[2];
  memcpy(ex, ex0, sizeof *out);
  memcpy(ey, ey0, sizeof *out);
  memcpy(hz, hz0, sizeof *out);
  for (int t = 0; t < STEPS; t++) {
    for (int j = 0; j < N; j++) ey[0][j] = source[t];
    for (int i = 1; i < M; i++)
      for (int j = 0; j < N; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
    for (int i = 0; i < M; i++)
      for (int j = 1; j < N; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
    for (int i = 0; i < M - 1; i++)
      for (int j = 0; j < N - 1; j++) hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
}
