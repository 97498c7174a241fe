#include "../kernel.h"

enum { RADIUS = 7, TAPS = 2 * RADIUS + 1, ROW = 4 * W, MARGIN = 4 * RADIUS };

KERNEL(const u8 img[restrict H][ROW], u8 out[restrict H][ROW]) {
  static f32 across[H][ROW], padded[MARGIN + ROW + MARGIN];
  f32 bell[TAPS], area = 0;
  for (int k = 0; k < TAPS; k++) {
    bell[k] = expf(-(k - RADIUS) * (k - RADIUS) / 18.f);
    area += bell[k];
  }
  for (int k = 0; k < TAPS; k++) bell[k] /= area;

  for (int y = 0; y < H; y++) {
    for (int i = 0; i < ROW; i++) padded[MARGIN + i] = img[y][i];
    for (int i = 0; i < MARGIN; i++) {
      padded[i] = img[y][i % 4];
      padded[MARGIN + ROW + i] = img[y][ROW - 4 + i % 4];
    }
    for (int i = 0; i < ROW; i++) {
      f32 total = 0;
      for (int k = 0; k < TAPS; k++) total += bell[k] * padded[i + 4 * k];
      across[y][i] = total;
    }
  }
  for (int y = 0; y < H; y++) {
    const f32 *window[TAPS];
    for (int k = 0; k < TAPS; k++) window[k] = across[clamp_int(y + k - RADIUS, 0, H - 1)];
    for (int i = 0; i < ROW; i++) {
      f32 total = 0.5f;
      for (int k = 0; k < TAPS; k++) total += bell[k] * window[k][i];
      out[y][i] = (i32)total;
    }
  }
}
