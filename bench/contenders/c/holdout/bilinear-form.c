#include "../kernel.h"

KERNEL(const f32 u[restrict B][P], const f32 W[restrict F][P][Q], const f32 v[restrict B][Q], f32 out[restrict B][F]) {
  for (int f = 0; f < F; f++)
    for (int b = 0; b < B; b++) {
      f32 row[Q] = {0};
      for (int p = 0; p < P; p++)
        for (int q = 0; q < Q; q++) row[q] += u[b][p] * W[f][p][q];
      out[b][f] = dot(Q, row, v[b]);
    }
}
