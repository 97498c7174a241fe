#include "../kernel.h"

KERNEL(const f32 x[restrict C][H][W], const f32 w[restrict C][3][3], f32 out[restrict C][H][W]) {
  static f32 padded[H + 2][W + 2];
  for (int c = 0; c < C; c++) {
    for (int i = 0; i < H; i++)
      for (int j = 0; j < W; j++) padded[i + 1][j + 1] = x[c][i][j];
    for (int i = 0; i < H; i++)
      for (int j = 0; j < W; j++) {
        f32 total = 0;
        for (int r = 0; r < 3; r++)
          for (int s = 0; s < 3; s++) total += w[c][r][s] * padded[i + r][j + s];
        out[c][i][j] = total;
      }
  }
}
