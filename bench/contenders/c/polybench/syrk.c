#include "../kernel.h"

KERNEL(const f64 A[restrict N][K], const f64 C[restrict N][N], f64 out[restrict N][N]) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) out[i][j] = j <= i ? 1.2 * C[i][j] : C[i][j];
    for (int k = 0; k < K; k++)
      for (int j = 0; j <= i; j++) out[i][j] += 1.5 * A[i][k] * A[j][k];
  }
}
