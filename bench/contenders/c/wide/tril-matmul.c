#include "../kernel.h"

KERNEL(const f32 a[restrict M][M], const f32 b[restrict M][N], f32 out[restrict M][N]) {
  for (int i = 0; i < M; i++) {
    memset(out[i], 0, sizeof out[i]);
    for (int k = 0; k <= i; k++)
      for (int j = 0; j < N; j++) out[i][j] += a[i][k] * b[k][j];
  }
}
