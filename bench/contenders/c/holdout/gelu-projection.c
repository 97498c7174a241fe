#include "../kernel.h"

// With the approximation 7.1.26 of erfc in Abramowitz and Stegun, since a call of libm's erff would not be vectorized.
INLINE f32 gelu(f32 x) {
  f32 z = fabsf(x) * (f32)M_SQRT1_2, t = 1 / (1 + 0.3275911f * z);
  f32 series = t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  return max_f32(x, 0) - 0.5f * fabsf(x) * series * exp_negative(-z * z);
}

_Static_assert(E % 4 == 0, "the rows of weights go in fours");

KERNEL(const f32 X[restrict T][HIDDEN], const f32 W[restrict E][HIDDEN], f32 out[restrict T][E]) {
  for (int t = 0; t < T; t++) {
    f32 activated[HIDDEN];
    for (int i = 0; i < HIDDEN; i++) activated[i] = gelu(X[t][i]);
    for (int o = 0; o < E; o += 4) {
      f32 sums[4] = {0};
      for (int i = 0; i < HIDDEN; i++)
        for (int r = 0; r < 4; r++) sums[r] += activated[i] * W[o + r][i];
      for (int r = 0; r < 4; r++) out[t][o + r] = sums[r];
    }
  }
}
