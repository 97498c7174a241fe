#include "../kernel.h"

KERNEL(const f64 A[restrict M][N], f64 out[restrict M + N][N]) {
  static f64 V[M][N];
  f64(*Q)[N] = out, (*R)[N] = out + M;
  memcpy(V, A, sizeof V);
  memset(R, 0, sizeof(f64[N][N]));
  for (int k = 0; k < N; k++) {
    f64 squares = 0;
    for (int i = 0; i < M; i++) squares += V[i][k] * V[i][k];
    f64 length = R[k][k] = sqrt(squares);
    for (int i = 0; i < M; i++) Q[i][k] = V[i][k] / length;
    for (int j = k + 1; j < N; j++) {
      f64 along = 0;
      for (int i = 0; i < M; i++) along += Q[i][k] * V[i][j];
      for (int i = 0; i < M; i++) V[i][j] -= Q[i][k] * along;
      R[k][j] = along;
    }
  }
}
