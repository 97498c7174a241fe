#include "../kernel.h"

INLINE u8 min2(u8 a, u8 b) { return b < a ? b : a; }
INLINE u8 max2(u8 a, u8 b) { return a < b ? b : a; }
INLINE u8 least(u8 a, u8 b, u8 c) { return min2(min2(a, b), c); }
INLINE u8 most(u8 a, u8 b, u8 c) { return max2(max2(a, b), c); }
INLINE u8 middle(u8 a, u8 b, u8 c) { return max2(min2(a, b), min2(max2(a, b), c)); }

KERNEL(const u8 img[restrict H][4 * W], u8 out[restrict H - 2][4 * (W - 2)]) {
  static u8 lo[4 * W], mid[4 * W], hi[4 * W];
  for (int y = 0; y < H - 2; y++) {
    const u8 *above = img[y], *here = img[y + 1], *below = img[y + 2];
    for (int i = 0; i < 4 * W; i++) {
      lo[i] = least(above[i], here[i], below[i]);
      mid[i] = middle(above[i], here[i], below[i]);
      hi[i] = most(above[i], here[i], below[i]);
    }
    for (int i = 0; i < 4 * (W - 2); i++)
      out[y][i] = middle(most(lo[i], lo[i + 4], lo[i + 8]), middle(mid[i], mid[i + 4], mid[i + 8]),
                         least(hi[i], hi[i + 4], hi[i + 8]));
  }
}
