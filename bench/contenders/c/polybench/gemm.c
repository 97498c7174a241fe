#include "../kernel.h"

KERNEL(const f64 A[restrict M][K], const f64 B[restrict K][N], const f64 C[restrict M][N], f64 out[restrict M][N]) {
  for (int i = 0; i < M; i++) {
    for (int j = 0; j < N; j++) out[i][j] = 1.2 * C[i][j];
    for (int k = 0; k < K; k++)
      for (int j = 0; j < N; j++) out[i][j] += 1.5 * A[i][k] * B[k][j];
  }
}
