#include "../kernel.h"

KERNEL(const f64 x[restrict M][N], f64 out[restrict M][N]) {
  for (int j = 0; j < N; j++) out[0][j] = x[0][j];
  for (int i = 0; i < M - 1; i++)
    for (int j = 0; j < N; j++) out[i + 1][j] = out[i][j] + x[i + 1][j];
}
