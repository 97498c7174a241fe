#include "../kernel.h"

KERNEL(const f32 X[restrict C][H][W], f32 out[restrict C][OH][OW]) {
  static f32 stretched[H][OW], right_share[OW];
  static i32 left[OW];
  for (int j = 0; j < OW; j++) {
    f32 column = j * ((W - 1.f) / (OW - 1));
    left[j] = min_int(column, W - 2);
    right_share[j] = column - left[j];
  }
  // The gathers are done first, while there are still few rows.
  for (int c = 0; c < C; c++) {
    for (int y = 0; y < H; y++)
      for (int j = 0; j < OW; j++) {
        const f32 *pair = &X[c][y][left[j]];
        stretched[y][j] = pair[0] + (pair[1] - pair[0]) * right_share[j];
      }
    for (int i = 0; i < OH; i++) {
      f32 row = i * ((H - 1.f) / (OH - 1));
      int top = min_int(row, H - 2);
      const f32 *upper = stretched[top], *lower = stretched[top + 1];
      for (int j = 0; j < OW; j++) out[c][i][j] = upper[j] + (lower[j] - upper[j]) * (row - top);
    }
  }
}
