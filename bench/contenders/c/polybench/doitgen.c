#include "textbook.h"

KERNEL(const f64 A[restrict R][Q][P], const f64 C[restrict P][P], f64 out[restrict R][Q][P]) {
  product(R * Q, P, P, **A, *C, **out);
}
