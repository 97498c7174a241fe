// Programs at the language's limits and past them. Each reads `X`, which is [1, 2], and gives `Y`.

const repeated = (count, part) => Array.from({ length: count }, (_, n) => part(n)).join("");
const nested = (depth, before, core, after) => before.repeat(depth) + core + after.repeat(depth);
/** In `body`, `F` stands for the function before. */
const defs = (count, body) =>
  `def f0(x) = x\n${repeated(count, (n) => `def f${n + 1}(x) ${body.replaceAll("F", `f${n}`)}\n`)}output Y = f${count}(X)`;
/** `line` defines a stage from the one before. */
const stages = (count, first, line, last = (name) => name) =>
  `S0${first}\n${repeated(count, (n) => `${line(`S${n + 1}`, `S${n}`)}\n`)}output Y = ${last(`S${count}`)}`;
const increment = (next, last) => `${next} = ${last} + 1`;
const blur = (next, last) => `${next}[i < 64] = (${last}[max(i - 1, 0)] + ${last}[min(i + 1, 63)]) / 2`;
const cross = (next, last) =>
  `${next}[y < 300, x < 300] = (${last}[max(y - 1, 0), x] + ${last}[min(y + 1, 299), x] + ${last}[y, (x + 1) % 300] + ${last}[y, (x - 1) % 300]) / 4`;
const manyLoops = (count, extent) =>
  `output Y = sum[${repeated(count, (k) => `k${k} < ${extent}, `)}](X[(${repeated(count, (k) => `k${k} + `)}0) % 2])\n`;
const blocks = (count, directives) => repeated(count, (n) => `\nschedule S${n + 1} { ${directives(n + 1)} }`);

/** The sum of `term`, which is in `i`, over the first `X[j]` values of an `i` that could go to `extent`. */
const firstFew = (extent, term) => `output Y[j] = sum[i < ${extent}](${term}, where=i < i32(X[j]))`;

/** By name: a size at the limit, and for any size up to it the program and the first elements of `Y`. */
export const DEEP = {
  brackets: [256, (n) => [`output Y = ${nested(n, "1 if X < 0 else 1 + -abs(", "X", ")")}`, [1, 0]]],
  "every operator in each bracket": [
    299,
    (n) => [
      `output Y = ${nested(n, "2 if X < 0 or X > 0 and not 0 < 0 | 0 ^ 0 & 0 << 0 + 0 * -(", "1", ") ** 2 else 1")}`,
      [2, 2],
    ],
  ],
  subscripts: [149, (n) => [`output Y = ${nested(n, "X[i32(", "0", ") % 2]")}`, [n % 2 ? 1 : 2]]],
  masks: [299, (n) => [`output Y = ${nested(n, "sum(X, where=X < 9 + ", "0", ")")}`, [3]]],
  calls: [558, (n) => [defs(n, "= F(x) + 1"), [n + 1, n + 2]]],
  "calls with locals": [279, (n) => [defs(n, "{ t = F(x) + 1; result t }"), [n + 1, n + 2]]],
  "calls in masks": [279, (n) => [defs(n, "= sum(x, where=F(x) > 0)"), [3]]],
  "calls in defaults": [
    558,
    (n) => [
      `def f0(x = X) = x\n${repeated(n, (k) => `def f${k + 1}(x = f${k}()) = x + 1\n`)}output Y = f${n}()`,
      [n + 1],
    ],
  ],
  "stages inside each other": [
    190,
    (n) => [stages(n + 1, " = X", increment) + blocks(n, (k) => `compute_at(S${k + 1}, i0)`), [n + 2, n + 3]],
  ],
};

/** The same, for those that are long or wide too. */
export const WITHIN = {
  ...DEEP,
  doubling: [18, (n) => [defs(n, "= F(F(x))").replace("= x", "= x + 1"), [2 ** n + 1, 2 ** n + 2]]],
  terms: [100_000, (n) => [`output Y = X${" + X".repeat(n - 1)}`, [n, 2 * n]]],
  "indexed terms": [100_000, (n) => [`output Y[i] = X[i]${" + X[1 - i]".repeat(n - 1)}`, [2 * n - 1, n + 1]]],
  "distinct reads": [
    100_000,
    (n) => [
      `S[i < ${n + 2}] = X[i % 2]\noutput Y[i < 2] = ${repeated(n, (k) => `S[i + ${k}] + `)}0`,
      [1.5 * n, 1.5 * n],
    ],
  ],
  "checked reads": [
    100_000,
    (n) => [`output Y[i] = ${repeated(n, (k) => `X[i32(X[i] + ${k}) - ${k + 1}] + `)}0`, [n, 2 * n]],
  ],
  ands: [100_000, (n) => [`output Y = ${repeated(n, (k) => `X < ${n + 1 - k} and `)}true`, [1, 0]]],
  "ands on an index": [
    100_000,
    (n) => [firstFew(2 * n, `X[i] if ${repeated(n, (k) => `i < ${n + 1 - k} and `)}true else 0`), [1, 3]],
  ],
  "ors on an index": [100_000, (n) => [firstFew(3 * n, `${repeated(n, (k) => `i == ${2 * k} or `)}false`), [1, 1]]],
  "elses on data": [
    100_000,
    (n) => [`output Y[i] = ${repeated(n, (k) => `${k} if X[i] >= ${n - k} else `)}0`, [n - 1, n - 2]],
  ],
  "elses on an index": [
    100_000,
    (n) => [firstFew(n + 9, `${repeated(n, (k) => `X[i - ${k}] + ${k} if i == ${k} else `)}0`), [1, 3]],
  ],
  "reads within reads": [
    13,
    (n) => [
      defs(n, "= F(F(x))")
        .replace("= x", "= i32(X[x]) % -2 + 1")
        .replace(/output.*/, `output Y[i < 2] = f${n}(i)`),
      [0, 1],
    ],
  ],
  "elses that check": [
    100_000,
    (n) => [
      `output Y[i] = ${repeated(n, (k) => `X[i32(X[i]) + ${2 * (k - n) + 2}] if X[i] >= ${n - k} else `)}0`,
      [2, 1],
    ],
  ],
  "terms of a mask": [
    100_000,
    (n) => [`output Y = sum[k < 200](X[k % 2], where=${repeated(n, (k) => `k < i32(X[1]) + ${k} and `)}true)`, [3]],
  ],
  functions: [100_000, (n) => [`output Y = ${repeated(n, (k) => `sign(sinh(X + ${k})) + `)}0`, [n, n]]],
  slices: [100_000, (n) => [`output Y = X${"[::-1]".repeat(n)}`, [1, 2]]],
  sizes: [
    100_000,
    (n) => [`size N0 = 1\n${repeated(n, (k) => `size N${k + 1} = N${k} + 1\n`)}output Y = X + N${n}`, [n + 2]],
  ],
  fields: [
    1000,
    (n) => [
      `reducer r(x) {\n${repeated(n, (k) => `init f${k} = ${k}\nstep f${k} = f${k} + x\n`)}result f${n - 1} }\noutput Y = r(X)`,
      [n + 2],
    ],
  ],
  directives: [
    100_000,
    (n) => [`output Y[i, j] = X[i] * X[j]\nschedule Y { ${"reorder(j, i);".repeat(n)} }`, [1, 2, 2, 4]],
  ],
  wraps: [100_000, (n) => [`U = u8(X)\noutput Y = ${"f32(u8(U + U)) + ".repeat(n)}0`, [2 * n, 4 * n]]],
  scan: [
    1_000_000,
    (n) => [`output Y = f32(cumsum(arange(${n}) % 2 + i32(X[0]), 0)[::-1][:2])`, [1.5 * n, 1.5 * n - 2]],
  ],
  sort: [1_000_000, (n) => [`output Y = f32(sort(i32(X[0]) - arange(${n}))[:2])`, [2 - n, 3 - n]]],
  scatter: [
    1_000_000,
    (n) => [`H[b < ${n}] = sum[r < ${n}](X[r % 2], where=r // 2 + i32(X[0]) == b)\noutput Y = H[:3]`, [0, 3, 3]],
  ],
  reductions: [10_000, (n) => [`output Y = ${repeated(n, (k) => `max(X - ${k % 2 ? k - 1 : -k}) + `)}0`, [2 * n]]],
  stages: [10_000, (n) => [stages(n, " = X", increment), [n + 1, n + 2]]],
  "stored stages": [
    10_000,
    (n) => [stages(n, " = X", (next, last) => `${next}[i] = max[k](${last}[k]) + X[i]`), [2 * n + 1]],
  ],
  outputs: [10_000, (n) => [`${repeated(n, (k) => `output S${k} = X + ${k}\n`)}output Y = S${n - 1}`, [n, n + 1]]],
  "stages alive at once": [
    10_000,
    (n) => [
      `${repeated(n, (k) => `S${k}[i] = sum[k](X[k] * X[i])\n`)}output Y = ${repeated(n, (k) => `S${k} + `)}0`,
      [3 * n, 6 * n],
    ],
  ],
  "inlined stages": [10_000, (n) => [stages(n, " = X", increment) + blocks(n, () => "inline()"), [n + 1, n + 2]]],
  "inlined gathers": [
    10_000,
    (n) => [
      stages(n, " = X", (next, last) => `${next}[i] = ${last}[2 - i32(X[i])]`) + blocks(n, () => "inline()"),
      [1, 2],
    ],
  ],
  "stages in one loop": [
    10_000,
    (n) => [stages(n, " = X", increment) + blocks(n, () => "compute_at(Y, i0); store_root()"), [n + 1, n + 2]],
  ],
  stencils: [2000, (n) => [stages(n, "[i < 64] = X[1]", blur), [2, 2]]],
  "stencils on images": [40, (n) => [stages(n, "[y < 300, x < 300] = X[1]", cross), [2, 2]]],
  "sliding stencils": [
    40,
    (n) => [stages(n, "[i < 64] = X[1]", blur) + blocks(n, () => "compute_at(Y, i0); store_root()"), [2, 2]],
  ],
  list: [4_000_000, (n) => [`L = [${"-1.5,".repeat(n - 1)}7]\noutput Y[i] = L[${n} - i32(X[i])]`, [7, -1.5]]],
  rows: [2_000_000, (n) => [`output Y = [${"[1,2],".repeat(n - 1)}[3,4]][-1] + X`, [4, 6]]],
  comments: [1_000_000, (n) => [`${"# a comment that is 32 B. long.\n".repeat(n)}output Y = X`, [1, 2]]],
  pieces: [20_000, (n) => [`output Y = cat([${repeated(n, (k) => `X + ${k}, `)}])`, [1, 2, 2, 3]]],
  "stacks of stacks": [20, (n) => [defs(n, "= F(stack([x, x + 1]))"), [1, 2, 2, 3]]],
  unrolling: [50_000, (n) => [`output Y[i < ${n}] = X[i % 2] * i\nschedule Y { unroll(i) }`, [0, 2, 2, 6]]],
  "unrolled sum": [
    40_000,
    (n) => [`output Y = sum[k < ${n}](X[k % 2] * (k % 4))\nschedule Y { unroll(k) }`, [2.5 * n]],
  ],
  loops: [
    64,
    (n) => [
      `output Y = sum[${repeated(n, (k) => `k${k} < ${k % 8 ? 1 : 2}, `)}](X[k0])`,
      [1.5 * 2 ** Math.ceil(n / 8)],
    ],
  ],
};

/** By name: the program, and what its `limit` error says. */
export const PAST = {
  brackets: () => [`output Y = ${nested(100_000, "(", "X", ")")}`, /brackets/],
  lists: () => [`output Y = ${nested(100_000, "[", "1", "]")}`, /brackets/],
  calls: () => [defs(560, "= F(x)"), /nest/],
  "calls with locals": () => [defs(5000, "{ t = 1 + 0.5 * -abs(F(x)); result t }"), /nest/],
  fields: () => [WITHIN.fields[1](1001)[0], /fields/],
  results: () => [`def f(x) = x${", x".repeat(100_000)}\noutput Y = f(X)[0]`, /results/],
  doubling: () => [defs(60, "= F(F(x + 1))"), /expands/],
  "doubling lists": () => [defs(50, "= F([x, x])"), /expands/],
  unrolling: () => ["output Y[i < 10 ** 8] = X[i % 2] * i\nschedule Y { unroll(i) }", /unrolling/],
  "nested unrolling": () => [
    "output Y[i < 500, j < 500, k < 500] = X[i % 2] * j + k\nschedule Y { unroll(i); unroll(j); unroll(k) }",
    /unrolling/,
  ],
  loops: () => [`output Y = sum[${repeated(65, (k) => `k${k} < 1, `)}](X[0])`, /64 loops/],
  extent: () => ["output Y[i < 2 ** 31] = X[0]", /2\^31/],
  memory: () => ["output Y[i < 2 ** 15, j < 2 ** 15] = X[0]", /2 GiB/],
  "overflowing size": () => ["size N = 2 ** 62, M = N * 4\noutput Y[i < M] = X[0]", /overflow/],
  "overflowing shape": () => ["output Y = X[0] + ones([2 ** 30, 2 ** 30, 2 ** 30])", /GiB/],
  "doubling subscripts": () => [
    stages(40, "[i < 64] = X[i % 2]", (next, last) => `${next}[i < 64] = ${last}[i * 5 % 32 + i // 2]`) +
      blocks(40, () => "inline()"),
    /inlining/,
  ],
};

/** The same, for those that are refused only once the work has been counted, which takes seconds. */
export const FAR_PAST = {
  "lists of long lists": () => [`L = [${"1,".repeat(100_000)}]\noutput Y = [${"L,".repeat(100_000)}]`, /expands/],

  "uses of a list": () => [
    `L = [${"1,".repeat(400_000)}]\n${repeated(10_000, (k) => `S${k} = u8(X[0]) & L\n`)}output Y = S0`,
    /expands/,
  ],
  "inlined stencils": () => [stages(40, "[i < 64] = X[i % 2]", blur) + blocks(40, () => "inline()"), /inlining/],
  "peeled loops": () => [`${manyLoops(18, 3)}schedule Y { ${repeated(18, (k) => `peel(k${k});`)} }`, /peeling/],
  "vector loops with tails": () => [
    `output Y[${repeated(18, (k) => `k${k} < 3, `)}] = u8(X[0])\nschedule Y { ${repeated(18, (k) => `vectorize(k${k}, 2);`)} }`,
    /vectorizing/,
  ],
  "vector loops of many splits": () => [
    `output Y[k < 8000] = X[k % 2]\nschedule Y { ${repeated(40, (k) => `split(k, o${k}, k, ${7000 - 100 * k}); vectorize(o${k});`)} }`,
    /vectorizing/,
  ],
  "a long sum in many lanes": () => [
    `input H: f16[3, 131]\noutput Y[r] = sum[j](H[r, j]${" + 0.25".repeat(8000)})\nschedule Y { vectorize(j, 64) }`,
    /too large/,
  ],
  "slow operators in many lanes": () => [
    `output Y[i < 64] = ${repeated(5000, (k) => `${k} // ((i64(X[0]) << 40) + i | 1) + `)}0\nschedule Y { vectorize(i) }`,
    /too large/,
  ],
};
