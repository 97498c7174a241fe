#include "../kernel.h"

INLINE void step(f64 u[restrict N][N][N], f64 next[restrict N][N][N]) {
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      for (int k = 1; k < N - 1; k++) {
        f64 centre = u[i][j][k];
        next[i][j][k] = centre + 0.125 * (u[i + 1][j][k] - 2 * centre + u[i - 1][j][k]) +
                        0.125 * (u[i][j + 1][k] - 2 * centre + u[i][j - 1][k]) +
                        0.125 * (u[i][j][k + 1] - 2 * centre + u[i][j][k - 1]);
      }
}

KERNEL(const f64 start[restrict N][N][N], f64 out[restrict N][N][N]) {
  static f64 other[N][N][N];
  memcpy(out, start, sizeof other);
  memcpy(other, start, sizeof other);
  for (int t = 0; t < STEPS; t++) {
    step(out, other);
    step(other, out);
  }
}
