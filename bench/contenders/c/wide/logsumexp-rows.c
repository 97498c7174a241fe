#include "../kernel.h"

KERNEL(const f32 x[restrict M][N], f32 out[restrict M]) {
  for (int i = 0; i < M; i++) out[i] = logsumexp(N, x[i]);
}
