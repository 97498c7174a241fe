#include "../kernel.h"

KERNEL(const f32 x[restrict 3][H][W], const f32 w[restrict F][3][7][7], f32 out[restrict F][H / 2][W / 2]) {
  // A padded row holds its even columns and then its odd ones, so that the stride becomes 1.
  static f32 padded[3][H + 6][2][W / 2 + 3];
  for (int c = 0; c < 3; c++)
    for (int i = 0; i < H; i++)
      for (int j = 0; j < W; j++) padded[c][i + 3][(j + 3) % 2][(j + 3) / 2] = x[c][i][j];
  for (int f = 0; f < F; f++)
    for (int i = 0; i < H / 2; i++) {
      memset(out[f][i], 0, sizeof out[f][i]);
      for (int c = 0; c < 3; c++)
        for (int r = 0; r < 7; r++)
          for (int j = 0; j < W / 2; j++)
            for (int s = 0; s < 7; s++) out[f][i][j] += w[f][c][r][s] * padded[c][2 * i + r][s % 2][j + s / 2];
    }
}
