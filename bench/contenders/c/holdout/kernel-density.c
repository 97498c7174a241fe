#include "../kernel.h"

KERNEL(const f32 probes[restrict M][2], const f32 samples[restrict N][2], const f32 mass[restrict N],
       f32 out[restrict M]) {
  static f32 xs[N], ys[N];
  for (int n = 0; n < N; n++) {
    xs[n] = samples[n][0];
    ys[n] = samples[n][1];
  }
  for (int m = 0; m < M; m++) {
    f32 total = 0;
    for (int n = 0; n < N; n++) {
      f32 dx = probes[m][0] - xs[n], dy = probes[m][1] - ys[n];
      total += mass[n] * exp_negative(-8 * (dx * dx + dy * dy));
    }
    out[m] = total;
  }
}
