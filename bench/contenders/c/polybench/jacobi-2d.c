#include "../kernel.h"

INLINE void step(f64 u[restrict N][N], f64 next[restrict N][N]) {
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      next[i][j] = 0.2 * (u[i][j] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j] + u[i - 1][j]);
}

KERNEL(const f64 start[restrict N][N], f64 out[restrict N][N]) {
  static f64 other[N][N];
  memcpy(out, start, sizeof other);
  memcpy(other, start, sizeof other);
  for (int t = 0; t < STEPS; t++) {
    step(out, other);
    step(other, out);
  }
}
