#include "textbook.h"

KERNEL(const f64 A[restrict N][N], f64 out[restrict N][N]) { factorize(N, A, out); }
