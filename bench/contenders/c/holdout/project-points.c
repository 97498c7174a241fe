#include "../kernel.h"

KERNEL(const f32 cloud[restrict N][3], const f32 camera[restrict 3][4], f32 out[restrict N][2]) {
  for (int n = 0; n < N; n++) {
    f32 h[3];
    for (int r = 0; r < 3; r++)
      h[r] = camera[r][0] * cloud[n][0] + camera[r][1] * cloud[n][1] + camera[r][2] * cloud[n][2] + camera[r][3];
    out[n][0] = h[0] / h[2];
    out[n][1] = h[1] / h[2];
  }
}
