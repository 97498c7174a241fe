#include "../kernel.h"

KERNEL(const i32 key[restrict N], const f32 v[restrict N], f32 out[restrict G]) {
  for (int g = 0; g < G; g++) out[g] = 0;
  for (int r = 0; r < N; r++)
    if (key[r] >= 0 && key[r] < G) out[key[r]] += v[r];
}
