#include "../kernel.h"

_Static_assert(D % 4 == 0, "the coordinates go in fours");

KERNEL(const f32 A[restrict M][D], const f32 B[restrict N][D], f32 out[restrict M][N]) {
  static f32 by_axis[D][N];
  for (int n = 0; n < N; n++)
    for (int d = 0; d < D; d++) by_axis[d][n] = B[n][d];
  for (int m = 0; m < M; m++) {
    memset(out[m], 0, sizeof out[m]);
    for (int d = 0; d < D; d += 4)
      for (int n = 0; n < N; n++)
        for (int r = 0; r < 4; r++) out[m][n] = max_f32(out[m][n], fabsf(A[m][d + r] - by_axis[d + r][n]));
  }
}
