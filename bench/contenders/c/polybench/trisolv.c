#include "../kernel.h"

KERNEL(const f64 L[restrict N][N], const f64 b[restrict N], f64 out[restrict N]) {
  for (int i = 0; i < N; i++) {
    f64 rest = b[i];
    for (int j = 0; j < i; j++) rest -= L[i][j] * out[j];
    out[i] = rest / L[i][i];
  }
}
