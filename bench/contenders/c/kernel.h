// What the kernels in C share. Each is one function, whose parameters are its workload's inputs and then the result.
// The workload's sizes are macros, so the compiler knows every extent, as Nestling does.
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef uint16_t f16;
typedef float f32;
typedef double f64;

#define KERNEL __attribute__((export_name("kernel"))) void kernel
// Inlined, a function's loops have constant extents too.
#define INLINE static inline __attribute__((always_inline))

INLINE int min_int(int a, int b) { return b < a ? b : a; }
INLINE int max_int(int a, int b) { return a < b ? b : a; }
INLINE int clamp_int(int x, int low, int high) { return min_int(max_int(x, low), high); }
INLINE f32 min_f32(f32 a, f32 b) { return b < a ? b : a; }
INLINE f32 max_f32(f32 a, f32 b) { return a < b ? b : a; }

INLINE f32 from_bits(uint32_t bits) {
  f32 value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// For finite values. The product moves the exponent's bias from 15 to 127.
INLINE f32 widen(f16 half) {
  uint32_t sign = half & 0x8000u, magnitude = half & 0x7fffu;
  return from_bits(sign << 16 | magnitude << 13) * 0x1p112f;
}

// exp(x) for x <= 0, as a power of two times a Taylor polynomial. A call of libm's expf would not be vectorized.
INLINE f32 exp_negative(f32 x) {
  f32 exponent = max_f32(x, -87) * (f32)M_LOG2E;
  f32 whole = rintf(exponent);
  f32 rest = (exponent - whole) * (f32)M_LN2;
  f32 series = 1 + rest * (1 + rest * (1.f / 2 + rest * (1.f / 6 + rest * (1.f / 24 + rest * (1.f / 120)))));
  return from_bits(((i32)whole + 127) << 23) * series;
}

INLINE f32 dot(int length, const f32 *a, const f32 *b) {
  f32 total = 0;
  // Left alone, clang keeps one vector of sums, and each addition waits for the one before.
#pragma clang loop interleave_count(4)
  for (int i = 0; i < length; i++) total += a[i] * b[i];
  return total;
}

INLINE void matmul(int rows, int depth, int columns, const f32 *restrict a, const f32 *restrict b, f32 *restrict out) {
  for (int i = 0; i < rows; i++) {
    f32 *row = out + i * columns;
    for (int j = 0; j < columns; j++) row[j] = 0;
    for (int k = 0; k < depth; k++)
      for (int j = 0; j < columns; j++) row[j] += a[i * depth + k] * b[k * columns + j];
  }
}

// The logarithm of the sum of exponentials.
INLINE f32 logsumexp(int length, const f32 *x) {
  f32 largest = x[0], total = 0;
  for (int i = 0; i < length; i++) largest = max_f32(largest, x[i]);
  for (int i = 0; i < length; i++) total += exp_negative(x[i] - largest);
  return largest + logf(total);
}

// The attention of one query of `width` elements to `count` keys and values, which lie `stride` elements apart.
// `weights` has room for `count` numbers.
INLINE void attend(int count, int width, int stride, const f32 *query, const f32 *keys, const f32 *values,
                   f32 *restrict weights, f32 *restrict out) {
  f32 largest = -1e30f, total = 0;
  for (int t = 0; t < count; t++) weights[t] = dot(width, query, keys + t * stride) / sqrtf(width);
  for (int t = 0; t < count; t++) largest = max_f32(largest, weights[t]);
  for (int t = 0; t < count; t++) {
    weights[t] = exp_negative(weights[t] - largest);
    total += weights[t];
  }
  for (int d = 0; d < width; d++) out[d] = 0;
  for (int t = 0; t < count; t++)
    for (int d = 0; d < width; d++) out[d] += weights[t] * values[t * stride + d];
  for (int d = 0; d < width; d++) out[d] /= total;
}
