#include "../kernel.h"

KERNEL(const f32 x[restrict M][N], f32 out[restrict M][N]) {
  for (int i = 0; i < M; i++) {
    f32 total = 0;
    for (int j = 0; j < N; j++) {
      total += x[i][j];
      out[i][j] = total;
    }
  }
}
