#include "../kernel.h"

KERNEL(const f32 X[restrict N][D], f32 out[restrict N][D]) {
  f32 mean[D] = {0}, squares[D] = {0}, inverse[D];
  for (int n = 0; n < N; n++)
    for (int d = 0; d < D; d++) mean[d] += X[n][d];
  for (int d = 0; d < D; d++) mean[d] /= N;
  for (int n = 0; n < N; n++)
    for (int d = 0; d < D; d++) squares[d] += (X[n][d] - mean[d]) * (X[n][d] - mean[d]);
  for (int d = 0; d < D; d++) inverse[d] = 1 / sqrtf(squares[d] / N);
  for (int n = 0; n < N; n++)
    for (int d = 0; d < D; d++) out[n][d] = (X[n][d] - mean[d]) * inverse[d];
}
