#include "../kernel.h"

KERNEL(const f64 A[restrict M][N], const f64 x[restrict N], f64 out[restrict N]) {
  for (int j = 0; j < N; j++) out[j] = 0;
  for (int i = 0; i < M; i++) {
    f64 total = 0;
    for (int j = 0; j < N; j++) total += A[i][j] * x[j];
    for (int j = 0; j < N; j++) out[j] += A[i][j] * total;
  }
}
