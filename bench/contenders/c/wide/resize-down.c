#include "../kernel.h"

KERNEL(const u8 img[restrict H][4 * W], u8 out[restrict OH][OW][4]) {
  static f32 blended[4 * (W + 1)], right_share[OW];
  static i32 left[OW];
  for (int x = 0; x < OW; x++) {
    f32 column = (x + 0.5f) * W / OW - 0.5f;
    left[x] = column;
    right_share[x] = column - left[x];
  }
  for (int y = 0; y < OH; y++) {
    f32 row = (y + 0.5f) * H / OH - 0.5f, lower_share = row - (i32)row;
    const u8 *upper = img[(i32)row], *lower = img[min_int((i32)row + 1, H - 1)];
    for (int i = 0; i < 4 * W; i++) blended[i] = upper[i] + (lower[i] - upper[i]) * lower_share;
    for (int x = 0; x < OW; x++)
      for (int c = 0; c < 4; c++) {
        const f32 *pair = blended + 4 * left[x] + c;
        out[y][x][c] = (i32)(pair[0] + (pair[4] - pair[0]) * right_share[x] + 0.5f);
      }
  }
}
