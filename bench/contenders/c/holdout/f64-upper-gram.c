#include "../kernel.h"

_Static_assert(N % 4 == 0, "the samples go in fours");

KERNEL(const f64 X[restrict N][D], f64 out[restrict D][D]) {
  memset(out, 0, D * sizeof out[0]);
  for (int n = 0; n < N; n += 4)
    for (int a = 0; a < D; a++)
      for (int b = a; b < D; b++)
        for (int r = 0; r < 4; r++) out[a][b] += X[n + r][a] * X[n + r][b];
}
