#include "../kernel.h"

// A block of results stays in the first-level cache, and takes several taps in each pass.
enum { LENGTH = N - T + 1, BLOCK = 1024, TAPS_A_PASS = 8 };
_Static_assert(T % TAPS_A_PASS == 0, "the taps make whole passes");

KERNEL(const f32 x[restrict N], const f32 h[restrict T], f32 out[restrict LENGTH]) {
  for (int start = 0; start < LENGTH; start += BLOCK) {
    int count = min_int(BLOCK, LENGTH - start);
    for (int i = 0; i < count; i++) out[start + i] = 0;
    for (int pass = 0; pass < T / TAPS_A_PASS; pass++)
      for (int i = 0; i < count; i++)
        for (int k = 0; k < TAPS_A_PASS; k++)
          out[start + i] += h[TAPS_A_PASS * pass + k] * x[start + i + TAPS_A_PASS * pass + k];
  }
}
