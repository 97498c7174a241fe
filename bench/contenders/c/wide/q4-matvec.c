#include "../kernel.h"

KERNEL(const u8 w[restrict N][G][16], const f32 scale[restrict N][G], const f32 x[restrict G][32],
       f32 out[restrict N]) {
  // The elements of x are parted by the half of a byte that they meet, so that each part is read in order.
  f32 for_low[G][16], for_high[G][16];
  for (int g = 0; g < G; g++)
    for (int k = 0; k < 16; k++) {
      for_low[g][k] = x[g][2 * k];
      for_high[g][k] = x[g][2 * k + 1];
    }
  for (int n = 0; n < N; n++) {
    f32 sums[16] = {0};
    for (int g = 0; g < G; g++)
      for (int k = 0; k < 16; k++) {
        int low = (w[n][g][k] & 15) - 8, high = (w[n][g][k] >> 4) - 8;
        sums[k] += scale[n][g] * (low * for_low[g][k] + high * for_high[g][k]);
      }
    out[n] = 0;
    for (int k = 0; k < 16; k++) out[n] += sums[k];
  }
}
