#include "../kernel.h"

// Solves a tridiagonal system along each line. Elements of a line lie `along` apart, and lines `across` apart.
INLINE void sweep(int along, int across, f64 implicit, f64 explicit, const f64 *restrict u, f64 *restrict v) {
  f64 p[N] = {0}, q[N] = {1};
  for (int j = 0; j < N; j++) v[j * along] = v[j * along + (N - 1) * across] = 1;
  for (int i = 1; i < N - 1; i++) {
    const f64 *from = u + i * across;
    f64 *to = v + i * across;
    for (int j = 1; j < N - 1; j++) {
      const f64 *here = from + j * along;
      f64 known = *here + explicit * (here[-across] - 2 * *here + here[across]);
      f64 pivot = 1 + 2 * implicit - implicit * p[j - 1];
      p[j] = implicit / pivot;
      q[j] = (known + implicit * q[j - 1]) / pivot;
    }
    to[0] = to[(N - 1) * along] = 1;
    for (int j = N - 2; j > 0; j--) to[j * along] = p[j] * to[(j + 1) * along] + q[j];
  }
}

KERNEL(const f64 start[restrict N][N], f64 out[restrict N][N]) {
  static f64 half[N][N];
  memcpy(out, start, sizeof half);
  for (int t = 0; t < STEPS; t++) {
    sweep(N, 1, 0.75, 0.375, *out, *half);
    sweep(1, N, 0.375, 0.75, *half, *out);
  }
}
