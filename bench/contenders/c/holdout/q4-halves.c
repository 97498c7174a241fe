#include "../kernel.h"

KERNEL(const u8 packed[restrict ROWS][BLOCKS][16], const f16 delta[restrict ROWS][BLOCKS],
       const f32 x[restrict BLOCKS][32], f32 out[restrict ROWS]) {
  for (int row = 0; row < ROWS; row++) {
    f32 sums[16] = {0}, total = 0;
    for (int b = 0; b < BLOCKS; b++) {
      f32 scale = widen(delta[row][b]);
#pragma clang loop vectorize_width(16) unroll(disable)
      for (int k = 0; k < 16; k++) {
        int low = (packed[row][b][k] & 15) - 8, high = (packed[row][b][k] >> 4) - 8;
        sums[k] += scale * (low * x[b][k] + high * x[b][16 + k]);
      }
    }
    for (int k = 0; k < 16; k++) total += sums[k];
    out[row] = total;
  }
}
