#include "../kernel.h"

KERNEL(const f32 a[restrict M][K], const f32 b[restrict K][L], const f32 c[restrict L][N], f32 out[restrict M][N]) {
  static f32 ab[M * L];
  matmul(M, K, L, a[0], b[0], ab);
  matmul(M, L, N, ab, c[0], out[0]);
}
