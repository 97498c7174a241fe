#include "textbook.h"

KERNEL(const f64 A[restrict M][K], const f64 B[restrict K][L], const f64 C[restrict L][N], const f64 D[restrict M][N],
       f64 out[restrict M][N]) {
  static f64 AB[M][L];
  product(M, K, L, *A, *B, *AB);
  product(M, L, N, *AB, *C, *out);
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) out[i][j] = 1.5 * out[i][j] + 1.2 * D[i][j];
}
