#include "../kernel.h"

KERNEL(const u8 img[restrict H][W][4], f32 out[restrict 3][H][W]) {
  const f32 mean[] = {0.485f, 0.456f, 0.406f}, deviation[] = {0.229f, 0.224f, 0.225f};
  for (int y = 0; y < H; y++)
    for (int x = 0; x < W; x++)
      for (int c = 0; c < 3; c++) out[c][y][x] = (img[y][x][c] / 255.f - mean[c]) / deviation[c];
}
