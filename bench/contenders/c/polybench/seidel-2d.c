#include "../kernel.h"

KERNEL(const f64 start[restrict N][N], f64 out[restrict N][N]) {
  memcpy(out, start, sizeof(f64[N][N]));
  for (int t = 0; t < STEPS; t++)
    for (int i = 1; i < N - 1; i++)
      for (int j = 1; j < N - 1; j++) {
        f64 above = out[i - 1][j - 1] + out[i - 1][j] + out[i - 1][j + 1];
        f64 beside = out[i][j - 1] + out[i][j] + out[i][j + 1];
        f64 below = out[i + 1][j - 1] + out[i + 1][j] + out[i + 1][j + 1];
        out[i][j] = (above + beside + below) / 9;
      }
}
