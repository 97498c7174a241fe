#include "../kernel.h"

KERNEL(const f64 data[restrict M][N], f64 out[restrict N][N]) {
  static f64 centred[M][N], mean[N];
  for (int j = 0; j < N; j++) {
    mean[j] = 0;
    for (int i = 0; i < M; i++) mean[j] += data[i][j];
    mean[j] /= M;
  }
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) centred[i][j] = data[i][j] - mean[j];
  for (int a = 0; a < N; a++)
    for (int b = a; b < N; b++) {
      f64 total = 0;
      for (int i = 0; i < M; i++) total += centred[i][a] * centred[i][b];
      out[a][b] = out[b][a] = total / (M - 1);
    }
}
