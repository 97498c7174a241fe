#include "../kernel.h"

INLINE void step(f64 u[restrict N], f64 next[restrict N]) {
  for (int i = 1; i < N - 1; i++) next[i] = 0.33333 * (u[i - 1] + u[i] + u[i + 1]);
}

KERNEL(const f64 start[restrict N], f64 out[restrict N]) {
  static f64 other[N];
  memcpy(out, start, sizeof other);
  memcpy(other, start, sizeof other);
  for (int t = 0; t < STEPS; t++) {
    step(out, other);
    step(other, out);
  }
}
