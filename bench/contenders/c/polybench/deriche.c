#include "../kernel.h"

// Filters one line, whose elements lie `stride` apart, forwards and then backwards.
INLINE void smooth(int length, int stride, const f32 *restrict x, f32 *restrict y) {
  const f32 alpha = 0.25f, decay = expf(-alpha), squared = decay * decay;
  const f32 k = (1 - decay) * (1 - decay) / (1 + 2 * alpha * decay - squared);
  f32 x1 = 0, x2 = 0, y1 = 0, y2 = 0;
  for (int t = 0; t < length; t++) {
    f32 now = k * x[t * stride] + k * decay * (alpha - 1) * x1 + 2 * decay * y1 - squared * y2;
    y[t * stride] = now;
    x1 = x[t * stride], y2 = y1, y1 = now;
  }
  x1 = y1 = y2 = 0;
  for (int t = length - 1; t >= 0; t--) {
    f32 now = k * decay * (alpha + 1) * x1 - k * squared * x2 + 2 * decay * y1 - squared * y2;
    y[t * stride] += now;
    x2 = x1, x1 = x[t * stride], y2 = y1, y1 = now;
  }
}

KERNEL(const f32 image[restrict M][N], f32 out[restrict M][N]) {
  static f32 across[M][N];
  for (int i = 0; i < M; i++) smooth(N, 1, image[i], across[i]);
  for (int j = 0; j < N; j++) smooth(M, N, *across + j, *out + j);
}
