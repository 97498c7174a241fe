#include "../kernel.h"

KERNEL(const f32 T[restrict H][W], const f32 alpha[restrict 1], f32 out[restrict H][W]) {
  memcpy(out[0], T[0], sizeof T[0]);
  for (int i = 1; i < H - 1; i++) {
    out[i][0] = T[i][0];
    for (int j = 1; j < W - 1; j++)
      out[i][j] = T[i][j] + *alpha * (T[i - 1][j] + T[i + 1][j] + T[i][j - 1] + T[i][j + 1] - 4 * T[i][j]);
    out[i][W - 1] = T[i][W - 1];
  }
  memcpy(out[H - 1], T[H - 1], sizeof T[0]);
}
