#include "../kernel.h"

KERNEL(const f64 A[restrict M][M], const f64 B[restrict M][N], const f64 C[restrict M][N], f64 out[restrict M][N]) {
  // Each element below the diagonal also stands for its mirror image.
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) {
      f64 total = A[i][i] * B[i][j];
      for (int k = 0; k < i; k++) {
        out[k][j] += 1.5 * A[i][k] * B[i][j];
        total += A[i][k] * B[k][j];
      }
      out[i][j] = 1.5 * total + 1.2 * C[i][j];
    }
}
