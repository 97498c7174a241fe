#include "../kernel.h"

KERNEL(const i32 bases[restrict N], i32 out[restrict N][N]) {
  memset(out, 0, sizeof(i32[N][N]));
  for (int i = N - 1; i >= 0; i--)
    for (int j = i + 1; j < N; j++) {
      i32 best = out[i + 1][j - 1] + (j > i + 1 && bases[i] + bases[j] == 3);
      for (int k = i; k < j; k++) best = max_int(best, out[i][k] + out[k + 1][j]);
      out[i][j] = best;
    }
}
