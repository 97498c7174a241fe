#include "../kernel.h"

KERNEL(const f64 r[restrict N], f64 out[restrict N]) {
  static f64 next[N];
  f64 alpha = 0, beta = 1;
  for (int k = 0; k < N; k++) {
    f64 total = r[k];
    for (int i = 0; i < k; i++) total += r[k - i - 1] * out[i];
    beta *= 1 - alpha * alpha;
    alpha = -total / beta;
    for (int i = 0; i < k; i++) next[i] = out[i] + alpha * out[k - i - 1];
    for (int i = 0; i < k; i++) out[i] = next[i];
    out[k] = alpha;
  }
}
