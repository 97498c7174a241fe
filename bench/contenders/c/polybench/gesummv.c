#include "../kernel.h"

KERNEL(const f64 A[restrict N][N], const f64 B[restrict N][N], const f64 x[restrict N], f64 out[restrict N]) {
  for (int i = 0; i < N; i++) {
    f64 first = 0, second = 0;
    for (int j = 0; j < N; j++) {
      first += A[i][j] * x[j];
      second += B[i][j] * x[j];
    }
    out[i] = 1.5 * first + 1.2 * second;
  }
}
