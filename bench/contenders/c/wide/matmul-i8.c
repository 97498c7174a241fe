#include "../kernel.h"

KERNEL(const i8 a[restrict M][K], const i8 b[restrict K][N], i32 out[restrict M][N]) {
  for (int i = 0; i < M; i++) {
    memset(out[i], 0, sizeof out[i]);
    for (int k = 0; k < K; k++)
      for (int j = 0; j < N; j++) out[i][j] += a[i][k] * b[k][j];
  }
}
