#include "../kernel.h"

KERNEL(const f64 A[restrict N][N], f64 out[restrict N][N]) {
  memcpy(out, A, sizeof(f64[N][N]));
  for (int i = 0; i < N; i++)
    for (int j = 0; j <= i; j++) {
      f64 rest = out[i][j];
      for (int k = 0; k < j; k++) rest -= out[i][k] * out[j][k];
      out[i][j] = j < i ? rest / out[j][j] : sqrt(rest);
    }
}
