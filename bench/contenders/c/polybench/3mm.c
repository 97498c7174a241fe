#include "textbook.h"

KERNEL(const f64 A[restrict M][J], const f64 B[restrict J][K], const f64 C[restrict K][L], const f64 D[restrict L][N],
       f64 out[restrict M][N]) {
  static f64 AB[M][K], CD[K][N];
  product(M, J, K, *A, *B, *AB);
  product(K, L, N, *C, *D, *CD);
  product(M, K, N, *AB, *CD, *out);
}
