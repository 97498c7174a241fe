#include "../kernel.h"

KERNEL(const f32 X[restrict H][W][C], const f32 K[restrict 5][5][C], f32 out[restrict H][W][C]) {
  static f32 padded[H + 4][W + 4][C];
  for (int i = 0; i < H; i++) memcpy(padded[i + 2][2], X[i], sizeof X[i]);
  for (int i = 0; i < H; i++)
    for (int j = 0; j < W; j++) {
      f32 sums[C] = {0};
#pragma clang loop unroll(disable)
      for (int p = 0; p < 5; p++)
        for (int c = 0; c < C; c++)
          for (int q = 0; q < 5; q++) sums[c] += padded[i + p][j + q][c] * K[p][q][c];
      for (int c = 0; c < C; c++) out[i][j][c] = min_f32(max_f32(sums[c], 0), 6);
    }
}
