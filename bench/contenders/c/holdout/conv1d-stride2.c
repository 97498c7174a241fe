#include "../kernel.h"

enum { STEPS = (L + 1) / 2 };

KERNEL(const f32 signal[restrict C][L], const f32 taps[restrict F][C][3], const f32 bias[restrict F],
       f32 out[restrict F][STEPS]) {
  // The even and the odd samples are parted, so that the stride becomes 1. The padding is in `odd`.
  static f32 even[C][STEPS], odd[C][STEPS + 1];
  for (int c = 0; c < C; c++) {
    for (int t = 0; t < STEPS; t++) even[c][t] = signal[c][2 * t];
    for (int t = 0; t < L / 2; t++) odd[c][t + 1] = signal[c][2 * t + 1];
  }
  for (int f = 0; f < F; f++) {
    for (int t = 0; t < STEPS; t++) out[f][t] = bias[f];
    for (int c = 0; c < C; c++)
      for (int t = 0; t < STEPS; t++)
        out[f][t] += taps[f][c][0] * odd[c][t] + taps[f][c][1] * even[c][t] + taps[f][c][2] * odd[c][t + 1];
  }
}
