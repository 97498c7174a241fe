// What several of PolyBench's kernels share. Like the rest of this folder, it has the suite's order of loops, which is
// the textbook's and is not arranged for vectors.
#include "../kernel.h"

INLINE void product(int rows, int depth, int columns, const f64 *restrict a, const f64 *restrict b, f64 *restrict out) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      f64 total = 0;
      for (int k = 0; k < depth; k++) total += a[i * depth + k] * b[k * columns + j];
      out[i * columns + j] = total;
    }
}

// Doolittle's method, without pivoting.
INLINE void factorize(int n, const f64 (*restrict a)[n], f64 (*restrict lu)[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      f64 rest = a[i][j];
      for (int k = 0; k < min_int(i, j); k++) rest -= lu[i][k] * lu[k][j];
      lu[i][j] = j < i ? rest / lu[j][j] : rest;
    }
}
