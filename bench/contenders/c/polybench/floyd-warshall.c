#include "../kernel.h"

KERNEL(const i32 edges[restrict N][N], i32 out[restrict N][N]) {
  memcpy(out, edges, sizeof(i32[N][N]));
  for (int k = 0; k < N; k++)
    for (int i = 0; i < N; i++) {
      i32 first_leg = out[i][k];
      for (int j = 0; j < N; j++) out[i][j] = min_int(out[i][j], first_leg + out[k][j]);
    }
}
