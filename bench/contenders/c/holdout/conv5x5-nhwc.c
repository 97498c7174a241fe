#include "../kernel.h"

// The pixels of a window's row lie side by side, so its columns and channels are one axis.
KERNEL(const f32 image[restrict B][H][W * C], const f32 filters[restrict 5][5 * C][F],
       f32 out[restrict B][H - 4][W - 4][F]) {
  for (int b = 0; b < B; b++)
    for (int y = 0; y < H - 4; y++)
      for (int x = 0; x < W - 4; x++) {
        f32 sums[F] = {0};
        for (int dy = 0; dy < 5; dy++)
#pragma clang loop vectorize(disable)
          for (int k = 0; k < 5 * C; k++)
            for (int f = 0; f < F; f++) sums[f] += image[b][y + dy][x * C + k] * filters[dy][k][f];
        memcpy(out[b][y][x], sums, sizeof sums);
      }
}
