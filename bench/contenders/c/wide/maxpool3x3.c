#include "../kernel.h"

INLINE f32 max3(f32 a, f32 b, f32 c) { return max_f32(max_f32(a, b), c); }

KERNEL(const f32 x[restrict C][H][W], f32 out[restrict C][H / 2][W / 2]) {
  for (int c = 0; c < C; c++)
    for (int i = 0; i < H / 2; i++) {
      // The maximum of three rows, with its first column twice.
      f32 down[W + 1];
      for (int j = 0; j < W; j++)
        down[j + 1] = max3(x[c][max_int(2 * i - 1, 0)][j], x[c][2 * i][j], x[c][2 * i + 1][j]);
      down[0] = down[1];
      for (int j = 0; j < W / 2; j++) out[c][i][j] = max3(down[2 * j], down[2 * j + 1], down[2 * j + 2]);
    }
}
