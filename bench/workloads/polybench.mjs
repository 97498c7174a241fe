// The 30 kernels of PolyBench/C, written from their mathematics. The dtypes are the suite's, and so are the sizes of its
// medium data set, except where C would take much over 10 ms. The C of each, in ../contenders/c/polybench, is also its
// reference.
import { mapValues } from "./tensors.mjs";

/** @import { DType, InputDefinition, Sizes, WorkloadDefinition } from "../types.ts" */

/**
 * A kernel whose inputs and results have one dtype. An input may be just its `dims`.
 * @param {string} name
 * @param {Sizes} sizes
 * @param {Record<string, string | InputDefinition>} inputs
 * @param {WorkloadDefinition["outputs"]} outputs
 * @param {string} program
 * @param {DType} dtype
 * @returns {WorkloadDefinition}
 */
const kernel = (name, sizes, inputs, outputs, program, dtype = "f64") => ({
  name,
  sizes,
  inputs: mapValues(inputs, (input) => ({ dtype, ...(typeof input === "string" ? { dims: input } : input) })),
  program,
  dtype,
  outputs,
});

/**
 * Such a matrix needs no pivoting, and its lower triangle is that of a positive definite one.
 * @type {InputDefinition}
 */
const DOMINANT = { dims: "N N", diagonal: ({ N }) => N };

/** @type {Record<string, WorkloadDefinition["outputs"]>} */
const { vector, square, matrix } = { vector: ({ N }) => N, square: ({ N }) => N * N, matrix: ({ M, N }) => M * N };

const DATA_MINING = [
  kernel(
    "correlation",
    { M: 260, N: 240 },
    { data: "M N" },
    square,
    `centred = data - mean(data, axis=0)
spread = sqrt(mean(square(centred), axis=0))
z = centred / where(spread <= 0.1, 1, spread)
output out = z.T @ z / M`,
  ),
  kernel(
    "f64-covariance",
    { M: 260, N: 240 },
    { data: "M N" },
    square,
    `centred = data - mean(data, axis=0)
output out = centred.T @ centred / (M - 1)`,
  ),
];

const BLAS = [
  kernel(
    "gemm",
    { M: 200, N: 220, K: 240 },
    { A: "M K", B: "K N", C: "M N" },
    matrix,
    "output out = 1.5 * (A @ B) + 1.2 * C",
  ),
  kernel(
    "gemver",
    { N: 400 },
    { A: "N N", u1: "N", v1: "N", u2: "N", v2: "N", y: "N", z: "N" },
    vector,
    `B[i, j] = A[i, j] + u1[i] * v1[j] + u2[i] * v2[j]
x = 1.2 * (B.T @ y) + z
output w = 1.5 * (B @ x)`,
  ),
  kernel("gesummv", { N: 250 }, { A: "N N", B: "N N", x: "N" }, vector, "output y = 1.5 * (A @ x) + 1.2 * (B @ x)"),
  kernel(
    "symm",
    { M: 200, N: 240 },
    { A: "M M", B: "M N", C: "M N" },
    matrix,
    `S[i, k] = A[i, k] if k <= i else A[k, i]
output out = 1.5 * (S @ B) + 1.2 * C`,
  ),
  kernel(
    "syr2k",
    { N: 240, K: 200 },
    { A: "N K", B: "N K", C: "N N" },
    square,
    "output out[i, j] = 1.5 * sum[k](A[i, k] * B[j, k] + B[i, k] * A[j, k]) + 1.2 * C[i, j] if j <= i else C[i, j]",
  ),
  kernel(
    "syrk",
    { N: 240, K: 200 },
    { A: "N K", C: "N N" },
    square,
    "output out[i, j] = 1.5 * sum[k](A[i, k] * A[j, k]) + 1.2 * C[i, j] if j <= i else C[i, j]",
  ),
  kernel(
    "trmm",
    { M: 200, N: 240 },
    { A: "M M", B: "M N" },
    matrix,
    "output out[i, j] = 1.5 * (B[i, j] + sum[k](A[k, i] * B[k, j], where=k > i))",
  ),
];

const PRODUCTS = [
  kernel(
    "2mm",
    { M: 180, K: 210, L: 190, N: 220 },
    { A: "M K", B: "K L", C: "L N", D: "M N" },
    matrix,
    "output out = 1.5 * (A @ B) @ C + 1.2 * D",
  ),
  kernel(
    "3mm",
    { M: 180, J: 200, K: 190, L: 220, N: 210 },
    { A: "M J", B: "J K", C: "K L", D: "L N" },
    matrix,
    "output out = (A @ B) @ (C @ D)",
  ),
  kernel("atax", { M: 390, N: 410 }, { A: "M N", x: "N" }, vector, "output y = A.T @ (A @ x)"),
  kernel(
    "bicg",
    { M: 410, N: 390 },
    { A: "M N", p: "N", r: "M" },
    ({ M, N }) => M + N,
    `output q = A @ p
output s = A.T @ r`,
  ),
  kernel(
    "doitgen",
    { R: 50, Q: 40, P: 60 },
    { A: "R Q P", C: "P P" },
    ({ R, Q, P }) => R * Q * P,
    "output out[r, q, p] = sum[s](A[r, q, s] * C[s, p])",
  ),
  kernel(
    "mvt",
    { N: 400 },
    { A: "N N", x1: "N", x2: "N", y1: "N", y2: "N" },
    ({ N }) => 2 * N,
    `output z1 = x1 + A @ y1
output z2 = x2 + A.T @ y2`,
  ),
];

const FACTORIZE = `var LU = A
for t < N {
  LU[i, t] := LU[i, t] / LU[t, t] if i > t
  LU[i, j] := LU[i, j] - LU[i, t] * LU[t, j] if i > t and j > t
}`;

const SOLVERS = [
  kernel(
    "cholesky",
    { N: 400 },
    { A: DOMINANT },
    square,
    `var L = A
for j < N {
  L[i, j] := L[i, j] - sum[k](L[i, k] * L[j, k], where=k < j) if i >= j
  L[i, j] := L[i, j] / sqrt(L[j, j]) if i >= j
}
output out = L`,
  ),
  kernel(
    "durbin",
    { N: 400 },
    { r: { dims: "N", range: ({ N }) => [-0.5 / N, 0.5 / N] } },
    vector,
    `var y = f64(zeros([N]))
var alpha = f64(0)
var beta = f64(1)
for k < N {
  beta := (1 - alpha * alpha) * beta
  alpha := -(r[k] + sum[i](r[k - i - 1] * y[i], where=i < k)) / beta
  y[i] := y[i] + alpha * y[k - i - 1] if i < k
  y[k] := alpha
}
output out = y`,
  ),
  {
    ...kernel(
      "gramschmidt",
      { N: 200 },
      { A: "M N" },
      ({ M, N }) => M * N + N * N,
      `var V = A
var Q = f64(zeros([M, N]))
var R = f64(zeros([N, N]))
for k < N {
  R[k, k] := sqrt(sum(square(V[:, k])))
  Q[:, k] := V[:, k] / R[k, k]
  R[k, j] := sum[i](Q[i, k] * V[i, j]) if j > k
  V[i, j] := V[i, j] - Q[i, k] * R[k, j] if j > k
}
output orthonormal = Q
output triangle = R`,
    ),
    // With fewer rows than columns, as in the suite, the last columns would be nothing but rounding errors.
    derived: (/** @type {Sizes} */ { N }) => ({ M: Math.ceil(1.2 * N) }),
  },
  kernel("lu", { N: 300 }, { A: DOMINANT }, square, `${FACTORIZE}\noutput out = LU`),
  kernel(
    "ludcmp",
    { N: 300 },
    { A: DOMINANT, b: "N" },
    vector,
    `${FACTORIZE}
var x = b
for i < N { x[i] := x[i] - sum[j](LU[i, j] * x[j], where=j < i) }
for s < N {
  i = N - 1 - s
  x[i] := (x[i] - sum[j](LU[i, j] * x[j], where=j > i)) / LU[i, i]
}
output out = x`,
  ),
  kernel(
    "trisolv",
    { N: 400 },
    { L: DOMINANT, b: "N" },
    vector,
    `var x = b
for i < N { x[i] := (x[i] - sum[j](L[i, j] * x[j], where=j < i)) / L[i, i] }
output out = x`,
  ),
];

const MEDLEY = [
  kernel(
    "deriche",
    { M: 720, N: 480 },
    { image: { dims: "M N", range: [0, 1] } },
    matrix,
    `alpha = 0.25
decay = exp(-alpha)
k = (1 - decay) ** 2 / (1 + 2 * alpha * decay - decay ** 2)
def smoothed(x, length, width) {
  var y = zeros([length, width])
  var x1 = zeros([width]); var x2 = x1; var y1 = x1; var y2 = x1
  for t < length {
    now = k * x[t] + k * decay * (alpha - 1) * x1 + 2 * decay * y1 - decay ** 2 * y2
    y[t] := now
    x1 := x[t]; y2 := y1; y1 := now
  }
  x1 := 0; y1 := 0; y2 := 0
  for s < length {
    t = length - 1 - s
    now = k * decay * (alpha + 1) * x1 - k * decay ** 2 * x2 + 2 * decay * y1 - decay ** 2 * y2
    y[t] := y[t] + now
    x2 := x1; x1 := x[t]; y2 := y1; y1 := now
  }
  result y
}
output out = smoothed(smoothed(image.T, N, M).T, M, N)`,
    "f32",
  ),
  kernel(
    "floyd-warshall",
    { N: 250 },
    { edges: { dims: "N N", range: [1, 1000] } },
    square,
    `var D = edges
for k < N { D[i, j] := min(D[i, j], D[i, k] + D[k, j]) }
output out = D`,
    "i32",
  ),
  kernel(
    "nussinov",
    { N: 300 },
    { bases: { dims: "N", range: [0, 4] } },
    square,
    `var T = i32(zeros([N, N]))
for s < N {
  i = N - 1 - s
  for d < s {
    j = i + 1 + d
    paired = T[i + 1, j - 1] + i32(d > 0 and bases[i] + bases[j] == 3)
    T[i, j] := max(paired, max[k < N - 1](T[i, k] + T[k + 1, j], where=i <= k < j))
  }
}
output out = T`,
    "i32",
  ),
];

const STENCILS = [
  kernel(
    "adi",
    { STEPS: 10, N: 200 },
    { start: "N N" },
    square,
    `def sweep(u, implicit, explicit) {
  known = u[:, 1:-1] + explicit * (u[:, :-2] - 2 * u[:, 1:-1] + u[:, 2:])
  var p = f64(zeros([N, N - 2]))
  var q = f64(ones([N, N - 2]))
  for j < N - 2 {
    pivot = 1 + 2 * implicit - implicit * p[j]
    p[j + 1] := implicit / pivot
    q[j + 1] := (known[j + 1] + implicit * q[j]) / pivot
  }
  var v = f64(ones([N, N]))
  for s < N - 2 {
    j = N - 2 - s
    v[j, 1:-1] := p[j] * v[j + 1, 1:-1] + q[j]
  }
  result v
}
var U = start
for t < STEPS { U := sweep(sweep(U, 0.75, 0.375).T, 0.375, 0.75).T }
output out = U`,
  ),
  kernel(
    "fdtd-2d",
    { STEPS: 50, M: 200, N: 240 },
    { ex0: "M N", ey0: "M N", hz0: "M N", source: "STEPS" },
    ({ M, N }) => 3 * M * N,
    `var ex = ex0
var ey = ey0
var hz = hz0
for t < STEPS {
  ey[0] := source[t]
  ey[1:] := ey[1:] - 0.5 * (hz[1:] - hz[:-1])
  ex[:, 1:] := ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1])
  hz[:-1, :-1] := hz[:-1, :-1] - 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
}
output ex1 = ex
output ey1 = ey
output hz1 = hz`,
  ),
  kernel(
    "heat-3d",
    { STEPS: 25, N: 40 },
    { start: "N N N" },
    ({ N }) => N ** 3,
    `var U = start
for t < 2 * STEPS {
  centre = U[1:-1, 1:-1, 1:-1]
  U[1:-1, 1:-1, 1:-1] := (centre + 0.125 * (U[2:, 1:-1, 1:-1] - 2 * centre + U[:-2, 1:-1, 1:-1])
    + 0.125 * (U[1:-1, 2:, 1:-1] - 2 * centre + U[1:-1, :-2, 1:-1])
    + 0.125 * (U[1:-1, 1:-1, 2:] - 2 * centre + U[1:-1, 1:-1, :-2]))
}
output out = U`,
  ),
  kernel(
    "jacobi-1d",
    { STEPS: 100, N: 400 },
    { start: "N" },
    vector,
    `var U = start
for t < 2 * STEPS { U[1:-1] := 0.33333 * (U[:-2] + U[1:-1] + U[2:]) }
output out = U`,
  ),
  kernel(
    "jacobi-2d",
    { STEPS: 40, N: 250 },
    { start: "N N" },
    square,
    `var U = start
for t < 2 * STEPS {
  U[1:-1, 1:-1] := 0.2 * (U[1:-1, 1:-1] + U[1:-1, :-2] + U[1:-1, 2:] + U[2:, 1:-1] + U[:-2, 1:-1])
}
output out = U`,
  ),
  kernel(
    "seidel-2d",
    { STEPS: 5, N: 400 },
    { start: "N N" },
    square,
    `var U = start
for t < STEPS {
  for i < N - 2 {
    for j < N - 2 { U[i + 1, j + 1] := sum[r < 3, s < 3](U[i + r, j + s]) / 9 }
  }
}
output out = U`,
  ),
];

export const POLYBENCH = [...DATA_MINING, ...BLAS, ...PRODUCTS, ...SOLVERS, ...MEDLEY, ...STENCILS];
