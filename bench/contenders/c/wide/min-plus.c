#include "../kernel.h"

KERNEL(const f32 a[restrict N][N], const f32 b[restrict N][N], f32 out[restrict N][N]) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) out[i][j] = 1e30f;
    for (int k = 0; k < N; k++)
      for (int j = 0; j < N; j++) out[i][j] = min_f32(out[i][j], a[i][k] + b[k][j]);
  }
}
