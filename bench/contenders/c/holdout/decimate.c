#include "../kernel.h"

enum { LENGTH = (N - TAPS) / 3 + 1, BLOCK = 1024, PHASE_TAPS = TAPS / 3, TAPS_A_PASS = 5 };
_Static_assert(TAPS % (3 * TAPS_A_PASS) == 0, "the taps of each phase make whole passes");

// A polyphase filter: each third of the samples meets a third of the taps, with a stride of 1.
KERNEL(const f32 audio[restrict CHANNELS][N], const f32 lowpass[restrict TAPS], f32 out[restrict CHANNELS][LENGTH]) {
  static f32 phases[3][BLOCK + PHASE_TAPS];
  for (int c = 0; c < CHANNELS; c++)
    for (int start = 0; start < LENGTH; start += BLOCK) {
      int count = min_int(BLOCK, LENGTH - start);
      f32 *block = out[c] + start;
      for (int m = 0; m < count; m++) block[m] = 0;
      const f32 *samples = audio[c] + 3 * start;
      for (int m = 0; m < count + PHASE_TAPS - 1; m++)
        for (int p = 0; p < 3; p++) phases[p][m] = samples[3 * m + p];
      for (int p = 0; p < 3; p++)
        for (int first = 0; first < PHASE_TAPS; first += TAPS_A_PASS)
          for (int m = 0; m < count; m++)
            for (int k = first; k < first + TAPS_A_PASS; k++)
              block[m] += lowpass[TAPS - 1 - 3 * k - p] * phases[p][m + k];
    }
}
