#include "textbook.h"

KERNEL(const f64 A[restrict N][N], const f64 b[restrict N], f64 out[restrict N]) {
  static f64 LU[N][N];
  factorize(N, A, LU);
  for (int i = 0; i < N; i++) {
    f64 rest = b[i];
    for (int j = 0; j < i; j++) rest -= LU[i][j] * out[j];
    out[i] = rest;
  }
  for (int i = N - 1; i >= 0; i--) {
    f64 rest = out[i];
    for (int j = i + 1; j < N; j++) rest -= LU[i][j] * out[j];
    out[i] = rest / LU[i][i];
  }
}
