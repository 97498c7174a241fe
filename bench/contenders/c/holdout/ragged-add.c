#include "../kernel.h"

KERNEL(const f32 X[restrict A * B * C], const f32 Z[restrict A * B * C], f32 out[restrict A * B * C]) {
  for (int i = 0; i < A * B * C; i++) out[i] = X[i] + Z[i];
}
