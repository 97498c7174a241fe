#include "../kernel.h"

KERNEL(const f64 A[restrict M][N], const f64 p[restrict N], const f64 r[restrict M], f64 out[restrict M + N]) {
  f64 *q = out, *s = out + M;
  for (int j = 0; j < N; j++) s[j] = 0;
  for (int i = 0; i < M; i++) {
    f64 total = 0;
    for (int j = 0; j < N; j++) {
      total += A[i][j] * p[j];
      s[j] += A[i][j] * r[i];
    }
    q[i] = total;
  }
}
