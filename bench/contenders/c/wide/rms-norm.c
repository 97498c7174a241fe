#include "../kernel.h"

KERNEL(const f32 x[restrict M][N], const f32 g[restrict N], f32 out[restrict M][N]) {
  for (int i = 0; i < M; i++) {
    f32 inverse = 1 / sqrtf(dot(N, x[i], x[i]) / N + 1e-6f);
    for (int j = 0; j < N; j++) out[i][j] = x[i][j] * inverse * g[j];
  }
}
