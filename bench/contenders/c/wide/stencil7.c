#include "../kernel.h"

KERNEL(const f32 u[restrict N][N][N], f32 out[restrict N - 2][N - 2][N - 2]) {
  for (int i = 0; i < N - 2; i++)
    for (int j = 0; j < N - 2; j++)
      for (int k = 0; k < N - 2; k++) {
        f32 around = u[i][j + 1][k + 1] + u[i + 2][j + 1][k + 1] + u[i + 1][j][k + 1] + u[i + 1][j + 2][k + 1] +
                     u[i + 1][j + 1][k] + u[i + 1][j + 1][k + 2];
        out[i][j][k] = 0.4f * u[i + 1][j + 1][k + 1] + 0.1f * around;
      }
}
