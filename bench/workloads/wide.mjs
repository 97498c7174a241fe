// Everyday kernels of many kinds, set against plain C and, where a few operators state them, against ONNX Runtime and
// LiteRT. The C of each, in ../contenders/c/wide, is also its reference.

/** @import { WorkloadDefinition } from "../types.ts" */

const PADDED = "def padded(c, i, j) = x[c, i, j] if 0 <= i < H and 0 <= j < W else 0";

/** @type {WorkloadDefinition[]} */
export const WIDE = [
  {
    name: "matmul-i8",
    peers: ["c", "ort"],
    sizes: { M: 128, K: 512, N: 256 },
    inputs: { a: { dims: "M K", dtype: "i8" }, b: { dims: "K N", dtype: "i8", fixed: true } },
    program: "output out = i32(a) @ i32(b)",
    dtype: "i32",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "q8-matvec",
    peers: ["c", "ort"],
    sizes: { N: 4096, K: 1024 },
    inputs: { w: { dims: "N K", dtype: "i8", fixed: true }, scale: { dims: "N", fixed: true }, x: { dims: "K" } },
    program: "output out[n] = scale[n] * sum[k](f32(w[n, k]) * x[k])",
    outputs: ({ N }) => N,
  },
  {
    name: "q4-matvec",
    peers: ["c", "ort"],
    sizes: { N: 2048, G: 64 },
    inputs: {
      w: { dims: "N G 16", dtype: "u8", fixed: true },
      scale: { dims: "N G", fixed: true },
      x: { dims: "G 32" },
    },
    program: `def nibble(n, g, k) = (i32(w[n, g, k // 2]) >> 4 * (k % 2)) & 15
output out[n] = sum[g, k](x[g, k] * scale[n, g] * (nibble(n, g, k) - 8))`,
    outputs: ({ N }) => N,
  },
  {
    name: "f16-linear",
    peers: ["c", "ort"],
    sizes: { M: 4, K: 1024, N: 2048 },
    inputs: { x: { dims: "M K" }, w: { dims: "N K", dtype: "f16", fixed: true }, bias: { dims: "N", fixed: true } },
    program: "output out = x @ f32(w).T + bias",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "matmul-chain",
    peers: ["c", "ort", "litert"],
    sizes: { M: 192, K: 256, L: 160, N: 224 },
    inputs: { a: { dims: "M K" }, b: { dims: "K L" }, c: { dims: "L N" } },
    program: "output out = a @ b @ c",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "einsum3",
    peers: ["c", "ort"],
    sizes: { M: 144, K: 160, L: 128, N: 176 },
    inputs: { a: { dims: "M K" }, b: { dims: "K L" }, c: { dims: "L N" } },
    program: 'output out = einsum("ij,jk,kl->il", a, b, c)',
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "conv3x3-nchw",
    peers: ["c", "ort", "litert"],
    sizes: { C: 32, F: 48, H: 40, W: 40 },
    inputs: { x: { dims: "C H W" }, w: { dims: "F C 3 3", fixed: true }, bias: { dims: "F", fixed: true } },
    program: `${PADDED}
output out[f, i < H, j < W] = relu(bias[f] + sum[c, r, s](w[f, c, r, s] * padded(c, i + r - 1, j + s - 1)))`,
    outputs: ({ F, H, W }) => F * H * W,
  },
  {
    name: "conv7x7-stride2",
    peers: ["c", "ort", "litert"],
    sizes: { F: 32, H: 128, W: 128 },
    inputs: { x: { dims: "3 H W" }, w: { dims: "F 3 7 7", fixed: true } },
    program: `${PADDED}
output out[f, i < H // 2, j < W // 2] = sum[c, r, s](w[f, c, r, s] * padded(c, 2 * i + r - 3, 2 * j + s - 3))`,
    outputs: ({ F, H, W }) => F * (H >> 1) * (W >> 1),
  },
  {
    name: "depthwise3x3",
    peers: ["c", "ort", "litert"],
    sizes: { C: 192, H: 56, W: 56 },
    inputs: { x: { dims: "C H W" }, w: { dims: "C 3 3", fixed: true } },
    program: `${PADDED}
output out[c, i < H, j < W] = sum[r, s](w[c, r, s] * padded(c, i + r - 1, j + s - 1))`,
    outputs: ({ C, H, W }) => C * H * W,
  },
  {
    name: "maxpool3x3",
    peers: ["c", "ort"],
    sizes: { C: 64, H: 112, W: 112 },
    inputs: { x: { dims: "C H W" } },
    program: `output out[c, i < H // 2, j < W // 2] = max[r < 3, s < 3](x[c, 2 * i + r - 1, 2 * j + s - 1],
  where=2 * i + r >= 1 and 2 * j + s >= 1)`,
    outputs: ({ C, H, W }) => C * (H >> 1) * (W >> 1),
  },
  {
    name: "attention-causal",
    peers: ["c", "ort"],
    sizes: { H: 8, T: 192, D: 64 },
    inputs: { q: { dims: "H T D" }, k: { dims: "H T D" }, v: { dims: "H T D" } },
    program: `scores[h, i, j] = sum[d](q[h, i, d] * k[h, j, d]) / sqrt(D) if j <= i else -inf
output out = softmax(scores) @ v`,
    outputs: ({ H, T, D }) => H * T * D,
  },
  {
    name: "attention-decode",
    peers: ["c", "ort"],
    sizes: { H: 12, T: 1024, D: 64 },
    inputs: { q: { dims: "H D" }, k: { dims: "H T D" }, v: { dims: "H T D" } },
    program: `p = softmax(einsum("hd,htd->ht", q, k) / sqrt(D))
output out = einsum("ht,htd->hd", p, v)`,
    outputs: ({ H, D }) => H * D,
  },
  {
    name: "gaussian15",
    sizes: { H: 360, W: 640 },
    inputs: { img: { dims: "H W 4", dtype: "u8" } },
    program: `bell[k < 15] = exp(-(k - 7) ** 2 / 18)
g = bell / sum(bell)
rows[y, x < W, c] = sum[k](g[k] * img[y, clamp(x + k - 7, 0, W - 1), c])
output out[y < H, x, c] = u8(sum[k](g[k] * rows[clamp(y + k - 7, 0, H - 1), x, c]) + 0.5)`,
    dtype: "u8",
    slack: 1,
    outputs: ({ H, W }) => H * W * 4,
  },
  {
    name: "resize-down",
    peers: ["c", "ort"],
    sizes: { H: 720, W: 1280, OH: 450, OW: 800 },
    inputs: { img: { dims: "H W 4", dtype: "u8" } },
    program: `def lerp(a, b, t) = a + (b - a) * t
sy[y < OH] = (y + 0.5) * (H / OH) - 0.5
sx[x < OW] = (x + 0.5) * (W / OW) - 0.5
def along(row, x, c) = lerp(f32(img[row, i32(sx[x]), c]), f32(img[row, min(i32(sx[x]) + 1, W - 1), c]),
  sx[x] - floor(sx[x]))
output out[y, x, c] = u8(lerp(along(i32(sy[y]), x, c), along(min(i32(sy[y]) + 1, H - 1), x, c),
  sy[y] - floor(sy[y])) + 0.5)`,
    dtype: "u8",
    slack: 1,
    outputs: ({ OH, OW }) => OH * OW * 4,
  },
  {
    name: "median3x3",
    sizes: { H: 720, W: 1280 },
    inputs: { img: { dims: "H W 4", dtype: "u8" } },
    program: `def least(a, b, c) = minimum(minimum(a, b), c)
def most(a, b, c) = maximum(maximum(a, b), c)
def middle(a, b, c) = maximum(minimum(a, b), minimum(maximum(a, b), c))
lo = least(img[:-2], img[1:-1], img[2:])
mid = middle(img[:-2], img[1:-1], img[2:])
hi = most(img[:-2], img[1:-1], img[2:])
output out = middle(most(lo[:, :-2], lo[:, 1:-1], lo[:, 2:]), middle(mid[:, :-2], mid[:, 1:-1], mid[:, 2:]),
  least(hi[:, :-2], hi[:, 1:-1], hi[:, 2:]))`,
    dtype: "u8",
    outputs: ({ H, W }) => (H - 2) * (W - 2) * 4,
  },
  {
    name: "hwc-to-chw",
    peers: ["c", "ort"],
    sizes: { H: 640, W: 640 },
    inputs: { img: { dims: "H W 4", dtype: "u8" } },
    program: `mu = [0.485, 0.456, 0.406]
sd = [0.229, 0.224, 0.225]
output out[c < 3, y, x] = (img[y, x, c] / 255 - mu[c]) / sd[c]`,
    outputs: ({ H, W }) => 3 * H * W,
  },
  {
    name: "fir",
    peers: ["c", "ort"],
    sizes: { N: 262144, T: 64 },
    inputs: { x: { dims: "N" }, h: { dims: "T", fixed: true } },
    program: "output out[i < N - T + 1] = sum[k](h[k] * x[i + k])",
    outputs: ({ N, T }) => N - T + 1,
  },
  {
    name: "stencil7",
    sizes: { N: 100 },
    inputs: { u: { dims: "N N N" } },
    program: `output out = 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * (u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1]
  + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:])`,
    outputs: ({ N }) => (N - 2) ** 3,
  },
  {
    name: "nbody",
    sizes: { N: 1024 },
    inputs: { p: { dims: "N 3" }, m: { dims: "N", range: [0.5, 2] } },
    program: `d2[i, j] = sum[c]((p[j, c] - p[i, c]) ** 2) + 0.01
output out[i, c] = sum[j](m[j] * (p[j, c] - p[i, c]) * rsqrt(d2[i, j]) ** 3)`,
    outputs: ({ N }) => N * 3,
  },
  {
    name: "min-plus",
    sizes: { N: 256 },
    inputs: { a: { dims: "N N", range: [0, 100] }, b: { dims: "N N", range: [0, 100] } },
    program: "output out[i, j] = min[k](a[i, k] + b[k, j])",
    outputs: ({ N }) => N * N,
  },
  {
    name: "points3",
    peers: ["c", "ort", "litert"],
    sizes: { N: 400000 },
    inputs: { p: { dims: "N 3" }, r: { dims: "3 3" }, t: { dims: "3" } },
    program: "output out = p @ r.T + t",
    outputs: ({ N }) => N * 3,
  },
  {
    name: "covariance",
    peers: ["c", "ort"],
    sizes: { N: 2000, D: 96 },
    inputs: { x: { dims: "N D" } },
    program: `d = x - mean(x, axis=0)
output out = d.T @ d / (N - 1)`,
    outputs: ({ D }) => D * D,
  },
  {
    name: "tril-matmul",
    peers: ["c", "ort"],
    sizes: { M: 384, N: 256 },
    inputs: { a: { dims: "M M" }, b: { dims: "M N" } },
    program: "output out[i, j] = sum[k](a[i, k] * b[k, j], where=k <= i)",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "cumsum-last",
    peers: ["c", "ort"],
    sizes: { M: 1000, N: 1000 },
    inputs: { x: { dims: "M N" } },
    program: "output out = cumsum(x, 1)",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "logsumexp-rows",
    peers: ["c", "ort"],
    sizes: { M: 500, N: 2000 },
    inputs: { x: { dims: "M N", range: [-10, 10] } },
    program: "output out = logsumexp(x, axis=1)",
    outputs: ({ M }) => M,
  },
  {
    name: "rms-norm",
    peers: ["c", "ort"],
    sizes: { M: 512, N: 2048 },
    inputs: { x: { dims: "M N" }, g: { dims: "N", fixed: true } },
    program: "output out = x * rsqrt(mean(x * x, axis=-1, keepdims=true) + 1e-6) * g",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "group-sum",
    peers: ["c", "ort"],
    sizes: { N: 1000000, G: 1000 },
    inputs: { key: { dims: "N", dtype: "i32", range: ({ G }) => [0, G] }, v: { dims: "N" } },
    program: "output out[g < G] = sum[r](v[r], where=key[r] == g)",
    outputs: ({ G }) => G,
  },
  {
    name: "f64-cumsum-first",
    peers: ["c", "ort"],
    sizes: { M: 1000, N: 600 },
    inputs: { x: { dims: "M N", dtype: "f64" } },
    program: "output out = cumsum(x, 0)",
    dtype: "f64",
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "f64-syrk",
    peers: ["c", "ort"],
    sizes: { N: 200, K: 400 },
    inputs: { a: { dims: "N K", dtype: "f64" } },
    program: "output out = a @ a.T",
    dtype: "f64",
    outputs: ({ N }) => N * N,
  },
];
