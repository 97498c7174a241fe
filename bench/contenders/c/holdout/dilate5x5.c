#include "../kernel.h"

INLINE f32 max5(f32 a, f32 b, f32 c, f32 d, f32 e) { return max_f32(max_f32(max_f32(a, b), max_f32(c, d)), e); }

KERNEL(const f32 depth[restrict H][W], f32 out[restrict H][W]) {
  for (int y = 0; y < H; y++) {
    const f32 *rows[5];
    for (int dy = 0; dy < 5; dy++) rows[dy] = depth[clamp_int(y + dy - 2, 0, H - 1)];
    // The maximum of five rows, with its edges repeated.
    f32 down[W + 4];
    for (int x = 0; x < W; x++) down[x + 2] = max5(rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x]);
    down[0] = down[1] = down[2];
    down[W + 3] = down[W + 2] = down[W + 1];
    for (int x = 0; x < W; x++) out[y][x] = max5(down[x], down[x + 1], down[x + 2], down[x + 3], down[x + 4]);
  }
}
