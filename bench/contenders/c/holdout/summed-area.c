#include "../kernel.h"

KERNEL(const u8 grey[restrict H][W], i32 out[restrict H][W]) {
  i32 columns[W] = {0};
  for (int y = 0; y < H; y++) {
    for (int x = 0; x < W; x++) columns[x] += grey[y][x];
    i32 total = 0;
    for (int x = 0; x < W; x++) {
      total += columns[x];
      out[y][x] = total;
    }
  }
}
