#include "../kernel.h"

KERNEL(const f64 A[restrict M][M], const f64 B[restrict M][N], f64 out[restrict M][N]) {
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) {
      f64 total = B[i][j];
      for (int k = i + 1; k < M; k++) total += A[k][i] * B[k][j];
      out[i][j] = 1.5 * total;
    }
}
