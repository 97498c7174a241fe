#include "../kernel.h"

KERNEL(const f32 planes[restrict 3][H * W], u8 out[restrict H * W][3]) {
  for (int pixel = 0; pixel < H * W; pixel++)
    for (int c = 0; c < 3; c++) out[pixel][c] = (i32)min_f32(max_f32(planes[c][pixel] * 127.5f + 128, 0), 255);
}
