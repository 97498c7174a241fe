#include "../kernel.h"

KERNEL(const f32 x[restrict C][H][W], const f32 w[restrict F][C][3][3], const f32 bias[restrict F],
       f32 out[restrict F][H][W]) {
  static f32 padded[C][H + 2][W + 2];
  for (int c = 0; c < C; c++)
    for (int i = 0; i < H; i++)
      for (int j = 0; j < W; j++) padded[c][i + 1][j + 1] = x[c][i][j];
  for (int f = 0; f < F; f++)
    for (int i = 0; i < H; i++) {
      f32 sums[W] = {0};
      for (int c = 0; c < C; c++)
        for (int r = 0; r < 3; r++)
          for (int j = 0; j < W; j++)
            for (int s = 0; s < 3; s++) sums[j] += w[f][c][r][s] * padded[c][i + r][j + s];
      for (int j = 0; j < W; j++) out[f][i][j] = max_f32(sums[j] + bias[f], 0);
    }
}
