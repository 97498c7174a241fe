#include "../kernel.h"

KERNEL(const f32 p[restrict N][3], const f32 r[restrict 3][3], const f32 t[restrict 3], f32 out[restrict N][3]) {
  for (int i = 0; i < N; i++)
    for (int c = 0; c < 3; c++) out[i][c] = p[i][0] * r[c][0] + p[i][1] * r[c][1] + p[i][2] * r[c][2] + t[c];
}
