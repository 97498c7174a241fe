#include "../kernel.h"

KERNEL(const f32 X[restrict T][E], const f32 down[restrict R][E], const f32 up[restrict E][R], f32 out[restrict T][E]) {
  static f32 up_by_rank[R][E];
  for (int e = 0; e < E; e++)
    for (int r = 0; r < R; r++) up_by_rank[r][e] = 0.25f * up[e][r];
  for (int t = 0; t < T; t++) {
    f32 reduced[R];
    for (int r = 0; r < R; r++) reduced[r] = dot(E, X[t], down[r]);
    for (int e = 0; e < E; e++) {
      f32 total = X[t][e];
      for (int r = 0; r < R; r++) total += reduced[r] * up_by_rank[r][e];
      out[t][e] = total;
    }
  }
}
