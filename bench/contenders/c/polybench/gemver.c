#include "../kernel.h"

KERNEL(const f64 A[restrict N][N], const f64 u1[restrict N], const f64 v1[restrict N], const f64 u2[restrict N],
       const f64 v2[restrict N], const f64 y[restrict N], const f64 z[restrict N], f64 out[restrict N]) {
  static f64 B[N][N], x[N];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) B[i][j] = A[i][j] + u1[i] * v1[j] + u2[i] * v2[j];
  for (int i = 0; i < N; i++) {
    x[i] = z[i];
    for (int j = 0; j < N; j++) x[i] += 1.2 * B[j][i] * y[j];
  }
  for (int i = 0; i < N; i++) {
    out[i] = 0;
    for (int j = 0; j < N; j++) out[i] += 1.5 * B[i][j] * x[j];
  }
}
