#include "../kernel.h"

KERNEL(const f64 A[restrict N][N], const f64 x1[restrict N], const f64 x2[restrict N], const f64 y1[restrict N],
       const f64 y2[restrict N], f64 out[restrict 2][N]) {
  for (int i = 0; i < N; i++) {
    out[0][i] = x1[i];
    for (int j = 0; j < N; j++) out[0][i] += A[i][j] * y1[j];
  }
  for (int i = 0; i < N; i++) {
    out[1][i] = x2[i];
    for (int j = 0; j < N; j++) out[1][i] += A[j][i] * y2[j];
  }
}
