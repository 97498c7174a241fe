// Kernels of the same kinds as the wide ones, in other spellings and sizes. They show whether the compiler is fast on
// programs that it was not tuned for, so never tune on them. The C of each, in ../contenders/c/holdout, is also its
// reference.

/** @import { WorkloadDefinition } from "../types.ts" */

/** @type {WorkloadDefinition[]} */
export const HOLDOUT = [
  {
    name: "u8-i8-linear",
    peers: ["c", "ort"],
    sizes: { B: 100, IN: 768, OUT: 192 },
    inputs: {
      A: { dims: "B IN", dtype: "u8" },
      W: { dims: "OUT IN", dtype: "i8", fixed: true },
      bias: { dims: "OUT", dtype: "i32", range: [-50000, 50000], fixed: true },
    },
    program: "output Y[b, o] = i32(sum[i](i32(A[b, i]) * W[o, i])) + bias[o]",
    dtype: "i32",
    outputs: ({ B, OUT }) => B * OUT,
  },
  {
    name: "q8-groups",
    peers: ["c", "ort"],
    sizes: { K: 1920, N: 1400 },
    derived: ({ K }) => ({ G: Math.ceil(K / 64) }),
    inputs: { x: { dims: "K" }, Q: { dims: "K N", dtype: "i8", fixed: true }, S: { dims: "G N", fixed: true } },
    program: `dequantized[k, n] = Q[k, n] * S[k // 64, n]
output y = x @ dequantized`,
    outputs: ({ N }) => N,
  },
  {
    name: "q4-halves",
    peers: ["c", "ort"],
    sizes: { ROWS: 1500, BLOCKS: 72 },
    inputs: {
      packed: { dims: "ROWS BLOCKS 16", dtype: "u8", fixed: true },
      delta: { dims: "ROWS BLOCKS", dtype: "f16", fixed: true },
      x: { dims: "BLOCKS 32" },
    },
    program: `levels = f32(cat([packed & 15, packed >> 4], axis=2)) - 8
output y = sum(levels * f32(delta)[:, :, None] * x, axis=[1, 2])`,
    outputs: ({ ROWS }) => ROWS,
  },
  {
    name: "f16-batch",
    peers: ["c", "ort", "litert"],
    sizes: { B: 50, K: 768, N: 520 },
    inputs: { X: { dims: "B K" }, W: { dims: "K N", dtype: "f16", fixed: true } },
    program: "output Y = relu(X @ W)",
    outputs: ({ B, N }) => B * N,
  },
  {
    name: "single-row",
    peers: ["c", "ort", "litert"],
    sizes: { K: 1280, N: 1000 },
    inputs: { x: { dims: "1 K" }, W: { dims: "K N", fixed: true } },
    program: "output logits = x @ W",
    outputs: ({ N }) => N,
  },
  {
    name: "gelu-projection",
    peers: ["c", "ort", "litert"],
    sizes: { T: 90, HIDDEN: 640, E: 160 },
    inputs: { X: { dims: "T HIDDEN", range: [-3, 3] }, W: { dims: "E HIDDEN", fixed: true } },
    program: "output Y[t, o] = sum[i](gelu(X[t, i]) * W[o, i])",
    outputs: ({ T, E }) => T * E,
  },
  {
    name: "low-rank",
    peers: ["c", "ort", "litert"],
    sizes: { T: 300, E: 576, R: 12 },
    inputs: { X: { dims: "T E" }, down: { dims: "R E", fixed: true }, up: { dims: "E R", fixed: true } },
    program: "output Y = X + 0.25 * (X @ down.T @ up.T)",
    outputs: ({ T, E }) => T * E,
  },
  {
    name: "bilinear-form",
    peers: ["c", "ort"],
    sizes: { B: 110, P: 52, Q: 60, F: 36 },
    inputs: { u: { dims: "B P" }, W: { dims: "F P Q", fixed: true }, v: { dims: "B Q" } },
    program: 'output y = einsum("bp,fpq,bq->bf", u, W, v)',
    outputs: ({ B, F }) => B * F,
  },
  {
    name: "live-rows",
    peers: ["c", "ort"],
    sizes: { T: 420, K: 200, N: 240 },
    inputs: {
      X: { dims: "T K" },
      W: { dims: "K N", fixed: true },
      n: { dims: "", dtype: "i32", range: ({ T }) => [Math.floor(0.4 * T), Math.floor(0.4 * T) + 1] },
    },
    program: "output Y[t, o] = sum[k](X[t, k] * W[k, o], where=t < n)",
    outputs: ({ T, N }) => T * N,
  },
  {
    name: "f64-upper-gram",
    peers: ["c", "ort"],
    sizes: { N: 500, D: 150 },
    inputs: { X: { dims: "N D", dtype: "f64" } },
    program: "output G[a, b] = sum[n](X[n, a] * X[n, b]) if b >= a else 0",
    dtype: "f64",
    outputs: ({ D }) => D * D,
  },
  {
    name: "conv5x5-nhwc",
    peers: ["c", "ort", "litert"],
    sizes: { B: 2, H: 45, W: 39, C: 12, F: 24 },
    inputs: { image: { dims: "B H W C" }, filters: { dims: "5 5 C F", fixed: true } },
    program: `output maps[b, y < H - 4, x < W - 4, f] = sum[dy, dx, c](
  image[b, y + dy, x + dx, c] * filters[dy, dx, c, f])`,
    outputs: ({ B, H, W, F }) => B * (H - 4) * (W - 4) * F,
  },
  {
    name: "conv1d-stride2",
    peers: ["c", "ort", "litert"],
    sizes: { C: 80, L: 1001, F: 96 },
    inputs: { signal: { dims: "C L" }, taps: { dims: "F C 3", fixed: true }, bias: { dims: "F", fixed: true } },
    program: `wider = cat([zeros([C, 1]), signal, zeros([C, 1])], axis=1)
output y[f, t < (L + 1) // 2] = sum[c, k](taps[f, c, k] * wider[c, 2 * t + k]) + bias[f]`,
    outputs: ({ L, F }) => F * ((L + 1) >> 1),
  },
  {
    name: "depthwise5x5-hwc",
    peers: ["c", "ort", "litert"],
    sizes: { H: 38, W: 38, C: 120 },
    inputs: { X: { dims: "H W C", range: [-3, 3] }, K: { dims: "5 5 C", fixed: true } },
    program: `output Y[i < H, j < W, c] = clamp(sum[p, q](X[i + p - 2, j + q - 2, c] * K[p, q, c],
  where=0 <= i + p - 2 < H and 0 <= j + q - 2 < W), 0, 6)`,
    outputs: ({ H, W, C }) => H * W * C,
  },
  {
    name: "dilate5x5",
    peers: ["c", "ort", "litert"],
    sizes: { H: 601, W: 803 },
    inputs: { depth: { dims: "H W" } },
    program: `output grown[y < H, x < W] = max[dy < 5, dx < 5](
  depth[clamp(y + dy - 2, 0, H - 1), clamp(x + dx - 2, 0, W - 1)])`,
    tolerance: 0,
    outputs: ({ H, W }) => H * W,
  },
  {
    name: "windowed-attention",
    peers: ["c", "ort"],
    sizes: { HEADS: 5, T: 300, D: 48, SPAN: 72 },
    inputs: { Q: { dims: "HEADS T D", range: [-3, 3] }, K: { dims: "HEADS T D" }, V: { dims: "HEADS T D" } },
    program: `visible[i < T, j < T] = i - SPAN < j and j <= i
logits = where(visible, einsum("hid,hjd->hij", Q, K) * D ** -0.5, -inf)
output O = matmul(softmax(logits, axis=-1), V)`,
    outputs: ({ HEADS, T, D }) => HEADS * T * D,
  },
  {
    name: "grouped-query",
    peers: ["c", "ort"],
    sizes: { KV: 3, T: 1500, D: 80 },
    derived: ({ KV }) => ({ HEADS: 4 * KV }),
    inputs: { q: { dims: "HEADS D", range: [-3, 3] }, keys: { dims: "T KV D" }, values: { dims: "T KV D" } },
    program: `score[h, t] = sum[d](q[h, d] * keys[t, h // 4, d]) / sqrt(D)
weight = softmax(score)
output o[h, d] = sum[t](weight[h, t] * values[t, h // 4, d])`,
    outputs: ({ HEADS, D }) => HEADS * D,
  },
  {
    name: "sharpen-rgb",
    sizes: { H: 683, W: 1025 },
    inputs: { photo: { dims: "H W 3", dtype: "u8" } },
    program: `def at(y, x, c) = i32(photo[min(max(y, 0), H - 1), min(max(x, 0), W - 1), c])
output sharp[y < H, x < W, c < 3] = u8(clamp(
  5 * at(y, x, c) - at(y - 1, x, c) - at(y + 1, x, c) - at(y, x - 1, c) - at(y, x + 1, c), 0, 255))`,
    dtype: "u8",
    outputs: ({ H, W }) => H * W * 3,
  },
  {
    name: "upsample-planes",
    peers: ["c", "ort"],
    sizes: { C: 6, H: 97, W: 129, OH: 250, OW: 333 },
    inputs: { X: { dims: "C H W", range: [0, 1] } },
    program: `def sample(c, y, x) {
  top = min(i32(y), H - 2)
  left = min(i32(x), W - 2)
  v = y - top
  u = x - left
  result ((1 - v) * ((1 - u) * X[c, top, left] + u * X[c, top, left + 1])
    + v * ((1 - u) * X[c, top + 1, left] + u * X[c, top + 1, left + 1]))
}
output Y[c < C, i < OH, j < OW] = sample(c, i * ((H - 1) / (OH - 1)), j * ((W - 1) / (OW - 1)))`,
    outputs: ({ C, OH, OW }) => C * OH * OW,
  },
  {
    name: "planes-to-pixels",
    peers: ["c", "ort"],
    sizes: { H: 513, W: 769 },
    inputs: { planes: { dims: "3 H W", range: [-1.2, 1.2] } },
    program: "output pixels = u8(clamp(permute(planes, [1, 2, 0]) * 127.5 + 128, 0, 255))",
    dtype: "u8",
    slack: 1,
    outputs: ({ H, W }) => H * W * 3,
  },
  {
    name: "ragged-add",
    peers: ["c", "ort", "litert"],
    sizes: { A: 173, B: 37, C: 19 },
    inputs: { X: { dims: "A B C" }, Z: { dims: "A B C" } },
    program: "output Y = X + Z",
    tolerance: 0,
    outputs: ({ A, B, C }) => A * B * C,
  },
  {
    name: "decimate",
    peers: ["c", "ort"],
    sizes: { CHANNELS: 2, N: 240000, TAPS: 45 },
    inputs: { audio: { dims: "CHANNELS N" }, lowpass: { dims: "TAPS", fixed: true } },
    program: `output slow[c, m < (N - TAPS) // 3 + 1] = sum[k < TAPS](
  lowpass[TAPS - 1 - k] * audio[c, 3 * m + k])`,
    outputs: ({ CHANNELS, N, TAPS }) => CHANNELS * (Math.floor((N - TAPS) / 3) + 1),
  },
  {
    name: "heat-step",
    sizes: { H: 750, W: 1001 },
    inputs: { T: { dims: "H W", range: [0, 100] }, alpha: { dims: "", range: [0.1, 0.2] } },
    program: `def laplacian(i, j) = T[i - 1, j] + T[i + 1, j] + T[i, j - 1] + T[i, j + 1] - 4 * T[i, j]
output next[i, j] = T[i, j] + alpha * laplacian(i, j) if 0 < i < H - 1 and 0 < j < W - 1 else T[i, j]`,
    outputs: ({ H, W }) => H * W,
  },
  {
    name: "kernel-density",
    sizes: { M: 700, N: 1300 },
    inputs: { probes: { dims: "M 2" }, samples: { dims: "N 2" }, mass: { dims: "N", range: [0, 1] } },
    program: `offsets = probes[:, None, :] - samples[None, :, :]
output density = sum(mass * exp(-8 * sum(square(offsets), axis=2)), axis=1)`,
    outputs: ({ M }) => M,
  },
  {
    name: "chebyshev",
    sizes: { M: 330, N: 270, D: 100 },
    inputs: { A: { dims: "M D" }, B: { dims: "N D" } },
    program: "output distance[m, n] = max[d](abs(A[m, d] - B[n, d]))",
    tolerance: 0,
    outputs: ({ M, N }) => M * N,
  },
  {
    name: "project-points",
    sizes: { N: 250001 },
    inputs: { cloud: { dims: "N 3", range: [1, 5] }, camera: { dims: "3 4", range: [0.2, 1] } },
    program: `h[n, r] = sum[c < 3](camera[r, c] * cloud[n, c]) + camera[r, 3]
output screen[n, a < 2] = h[n, a] / h[n, 2]`,
    outputs: ({ N }) => N * 2,
  },
  {
    name: "summed-area",
    peers: ["c", "ort"],
    sizes: { H: 700, W: 900 },
    inputs: { grey: { dims: "H W", dtype: "u8" } },
    program: "output table = i32(cumsum(cumsum(grey, 0), 1))",
    dtype: "i32",
    outputs: ({ H, W }) => H * W,
  },
  {
    name: "cross-entropy",
    peers: ["c", "ort"],
    sizes: { B: 900, CLASSES: 1001 },
    inputs: {
      logits: { dims: "B CLASSES", range: [-6, 6] },
      label: { dims: "B", dtype: "i32", range: ({ CLASSES }) => [0, CLASSES] },
    },
    program: `logp = log_softmax(logits, axis=1)
output loss[b] = -logp[b, label[b]]`,
    outputs: ({ B }) => B,
  },
  {
    name: "standardize",
    peers: ["c", "ort"],
    sizes: { N: 12000, D: 54 },
    inputs: { X: { dims: "N D", range: [-1, 5] } },
    program: "output Z = (X - mean(X, axis=0)) / std(X, axis=0)",
    outputs: ({ N, D }) => N * D,
  },
  {
    name: "centroids",
    peers: ["c", "ort"],
    sizes: { N: 60000, D: 20, K: 150 },
    inputs: { points: { dims: "N D" }, cluster: { dims: "N", dtype: "i32", range: ({ K }) => [0, K] } },
    program: `members[k < K] = sum[n](1, where=cluster[n] == k)
output centre[k < K, d] = sum[n](points[n, d], where=cluster[n] == k) / max(members[k], 1)`,
    outputs: ({ K, D }) => K * D,
  },
];
