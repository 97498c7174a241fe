#include "../kernel.h"

KERNEL(const f32 p[restrict N][3], const f32 m[restrict N], f32 out[restrict N][3]) {
  // With each coordinate in an array of its own, the lanes go over the bodies.
  static f32 by_axis[3][N];
  for (int i = 0; i < N; i++)
    for (int c = 0; c < 3; c++) by_axis[c][i] = p[i][c];
  for (int i = 0; i < N; i++) {
    f32 pull_x = 0, pull_y = 0, pull_z = 0;
    for (int j = 0; j < N; j++) {
      f32 dx = by_axis[0][j] - p[i][0], dy = by_axis[1][j] - p[i][1], dz = by_axis[2][j] - p[i][2];
      f32 squared = dx * dx + dy * dy + dz * dz + 0.01f;
      f32 strength = m[j] / (squared * sqrtf(squared));
      pull_x += strength * dx;
      pull_y += strength * dy;
      pull_z += strength * dz;
    }
    out[i][0] = pull_x;
    out[i][1] = pull_y;
    out[i][2] = pull_z;
  }
}
