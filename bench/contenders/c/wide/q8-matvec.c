#include "../kernel.h"

KERNEL(const i8 w[restrict N][K], const f32 scale[restrict N], const f32 x[restrict K], f32 out[restrict N]) {
  for (int n = 0; n < N; n++) {
    f32 total = 0;
    for (int k = 0; k < K; k++) total += w[n][k] * x[k];
    out[n] = total * scale[n];
  }
}
