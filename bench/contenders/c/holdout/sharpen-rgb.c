#include "../kernel.h"

enum { ROW = 3 * W };

KERNEL(const u8 photo[restrict H][ROW], u8 out[restrict H][ROW]) {
  for (int y = 0; y < H; y++) {
    const u8 *above = photo[max_int(y - 1, 0)], *below = photo[min_int(y + 1, H - 1)];
    u8 padded[3 + ROW + 3];
    memcpy(padded, photo[y], 3);
    memcpy(padded + 3, photo[y], ROW);
    memcpy(padded + 3 + ROW, photo[y] + ROW - 3, 3);
    // Only if the sums are stored in 16 bits does clang compute them so, with twice the lanes.
    i16 sums[ROW];
    for (int i = 0; i < ROW; i++) sums[i] = 5 * padded[i + 3] - above[i] - below[i] - padded[i] - padded[i + 6];
    for (int i = 0; i < ROW; i++) out[y][i] = clamp_int(sums[i], 0, 255);
  }
}
