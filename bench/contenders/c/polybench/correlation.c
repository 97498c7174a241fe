#include "../kernel.h"

KERNEL(const f64 data[restrict M][N], f64 out[restrict N][N]) {
  static f64 z[M][N], mean[N], spread[N];
  for (int j = 0; j < N; j++) {
    mean[j] = spread[j] = 0;
    for (int i = 0; i < M; i++) mean[j] += data[i][j];
    mean[j] /= M;
    for (int i = 0; i < M; i++) spread[j] += (data[i][j] - mean[j]) * (data[i][j] - mean[j]);
    spread[j] = sqrt(spread[j] / M);
    if (spread[j] <= 0.1) spread[j] = 1;
  }
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) z[i][j] = (data[i][j] - mean[j]) / spread[j];
  for (int a = 0; a < N; a++)
    for (int b = a; b < N; b++) {
      f64 total = 0;
      for (int i = 0; i < M; i++) total += z[i][a] * z[i][b];
      out[a][b] = out[b][a] = total / M;
    }
}
