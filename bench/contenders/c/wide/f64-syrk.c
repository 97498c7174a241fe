#include "../kernel.h"

KERNEL(const f64 a[restrict N][K], f64 out[restrict N][N]) {
  // The result is symmetric, so only half of it is computed.
  for (int i = 0; i < N; i++)
    for (int j = 0; j <= i; j++) {
      f64 total = 0;
      for (int k = 0; k < K; k++) total += a[i][k] * a[j][k];
      out[i][j] = out[j][i] = total;
    }
}
