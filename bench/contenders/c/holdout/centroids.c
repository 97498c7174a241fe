#include "../kernel.h"

KERNEL(const f32 points[restrict N][D], const i32 cluster[restrict N], f32 out[restrict K][D]) {
  i32 members[K] = {0};
  memset(out, 0, K * sizeof out[0]);
  for (int n = 0; n < N; n++) {
    int k = cluster[n];
    if (k < 0 || k >= K) continue;
    members[k]++;
    for (int d = 0; d < D; d++) out[k][d] += points[n][d];
  }
  for (int k = 0; k < K; k++)
    for (int d = 0; d < D; d++) out[k][d] /= max_int(members[k], 1);
}
