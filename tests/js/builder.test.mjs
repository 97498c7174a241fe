import assert from "node:assert/strict";
import { test } from "node:test";
import { compile } from "nestling";
import {
  call,
  compute,
  define,
  directive,
  loop,
  Maximum,
  Minimum,
  placeholder,
  reduce,
  reducer,
  Sum,
  select,
  size,
  source,
  state,
  variable,
} from "nestling/builder";
import { failure } from "./helpers.mjs";

async function values(outputs, inputs) {
  const results = await (await compile(source(...outputs))).run(inputs);
  return Object.fromEntries(Object.entries(results).map(([name, { data }]) => [name, [...data]]));
}

test("a scheduled product prints as its source, and runs", async () => {
  const [M, K, N] = [size("M", 2), size("K"), size("N", 8)];
  const A = placeholder("A", "f32", [M, K]);
  const B = placeholder("B", "f32", [K, N], { fixed: true });
  const C = reduce("C", { i: M, j: N }, Sum(), (i, j, k) => A.load(i, k).mul(B.load(k, j)), { k: K })
    .schedule(directive("split", "j", "jo", "ji", 4, { tail: "mask" }), directive("cache_read", B, "Bp", { at: "jo" }))
    .scheduleStage("Bp", directive("unroll", "ji"));
  assert.equal(
    String(C),
    `size M = 2
size N = 8
input A: f32[M, K]
fixed input B: f32[K, N]
output C[i < M, j < N] = sum[k < K](A[i, k] * B[k, j])

schedule C {
  split(j, jo, ji, 4, tail="mask")
  cache_read(B, Bp, at=jo)
}

schedule Bp {
  unroll(ji)
}
`,
  );
  assert.deepEqual(
    await values([C], {
      A: [[1, 2]],
      B: [
        [3, 4],
        [5, 6],
      ],
    }),
    { C: [13, 16] },
  );
});

test("reduces a placeholder, a stage or a function, with every kind of reducer", async () => {
  const X = placeholder("X", "f32", { i: 2, k: 3 });
  // These have the names that a reducer uses for its variables.
  const [x, acc] = [placeholder("x", "f32"), placeholder("acc", "f32")];
  const twice = compute("twice", { i: 2, k: 3 }, (i, k) => X.load(i, k).mul(2));
  const times = (a, b) => a.mul(b);
  const over = (name, how, body) => reduce(name, { i: 2 }, how, body, { k: 3 });
  const outputs = [
    reduce("all", {}, Sum(), twice, { i: 2, k: 3 }),
    reduce("none", { i: 2, k: 3 }, Sum(), X, {}),
    over("largest", Maximum("i32"), X),
    over("smallest", Minimum(), (i, k) => X.load(i, k).neg()),
    over("product", reducer(1, times, times), X),
    over(
      "digits",
      reducer(acc, (state, value) => state.mul(x).add(value)),
      X,
    ),
  ];
  assert.deepEqual(
    await values(outputs, {
      X: [
        [1, 2, 3.5],
        [4, 5, 6],
      ],
      x: 10,
      acc: 7,
    }),
    {
      all: [43],
      none: [1, 2, 3.5, 4, 5, 6],
      largest: [3, 6],
      smallest: [-3.5, -6],
      product: [7, 120],
      digits: [7123.5, 7456],
    },
  );
});

test("brackets keep the meaning of every expression", async () => {
  const [a, b] = [placeholder("a", "i32"), placeholder("b", "i32")];
  const expected = [
    [a.sub(b.sub(1)), 5],
    [a.sub(b).sub(1), 3],
    [a.add(b).mul(-2), -20],
    [a.neg().pow(2), 49],
    [b.pow(2).pow(3), 729],
    [a.neg().neg().floorDiv(b.mod(2).add(1)), 3],
    [a.lt(b).eq(false), 1],
    [a.gt(b).or(true).and(a.le(b)).not(), 1],
    [a.bitOr(8).bitAnd(b.shiftLeft(2)).bitXor(b.bitNot()).shiftRight(1), -8],
    [select(a.ge(b), select(a.ne(7), 1, 2), 3).add(10), 12],
    [a.cast("f64").div(-0), -Infinity],
    [call("minimum", a.cast("f64").mul(1e19), Infinity), 7e19],
  ];
  const results = await values(
    expected.map(([expr], i) => define(`y${i}`, expr)),
    { a: 7, b: 3 },
  );
  assert.deepEqual(
    Object.values(results).map(Number),
    expected.map(([, value]) => value),
  );
});

test("calls functions of whole tensors, and long chains stay flat", async () => {
  const X = placeholder("X", "i32", [2, 2]);
  const columns = define("columns", call("max", call("einsum", "ij->ji", X), { axis: [1] }));
  let chain = X.load(0, 0);
  for (let i = 0; i < 400; i++) chain = chain.add(1);
  assert.deepEqual(
    await values([columns, define("y", chain)], {
      X: [
        [1, 5],
        [3, 2],
      ],
    }),
    { columns: [3, 5], y: [401] },
  );
});

test("names the several results of a function", async () => {
  const [best, at] = define(["best", "at"], call("topk", placeholder("X", "i32", [4]), 2));
  const inputs = { X: [5, 9, 1, 7] };
  assert.deepEqual(await values([at], inputs), { best: [9, 7], at: [1, 3] });
  assert.deepEqual(await values([define("y", best.add(at))], inputs), { y: [10, 10] });
});

test("nothing but a name is ever pasted into the source", () => {
  const text = "x: f32\noutput evil = 1 #";
  const X = placeholder("X", "f32", [2]);
  const attempts = [
    () => size(text),
    () => placeholder(text, "f32"),
    () => placeholder("X", text),
    () => compute("if", {}, () => 1),
    () => compute("Y", { [text]: 2 }, () => 1),
    () => reduce("Y", {}, Maximum(text), X, { i: 2 }),
    () => call(text, X),
    () => call("sum", X, { [text]: 1 }),
    () => directive("unroll", text),
    () => define("Y", X).scheduleStage(`Y.${text}`),
  ];
  for (const attempt of attempts) assert.throws(attempt, failure("name", /no identifier|reserved/));
  assert.throws(() => call("einsum", '") + evil("', X), failure("syntax", /cannot be a string/));
  for (const attempt of [() => X.add(text), () => X.load(text), () => compute("Y", { i: text }, () => 1)]) {
    assert.throws(attempt, failure("type", /expected an expression/));
  }
});

test("common JavaScript mistakes are caught", () => {
  const X = placeholder("X", "f32", [2]);
  assert.throws(() => compute("Y", { i: 2 }, (i) => X.load(i + 1)), failure("type", /a.add\(b\)/));
  assert.throws(() => compute("Y", { i: 2 }, () => {}), failure("type", /return its result/));
  assert.throws(() => compute("Y", { i: 2 }, (i, j) => i.add(j)), failure("type", /takes 2 indices/));
  assert.throws(
    () =>
      Array(40)
        .fill()
        .reduce((x) => x.add(x), X),
    failure("limit", /make it a stage/),
  );
});

test("a gradient is a call like any other", async () => {
  const [X, W] = ["X", "W"].map((name) => placeholder(name, "f32", [2]));
  const loss = reduce("loss", {}, Sum(), (i) => X.load(i).mul(W.load(i)).pow(2), { i: 2 });
  const gradients = [X, W].map((tensor) => define(`d${tensor}`, call("grad", loss, tensor)));
  assert.deepEqual(await values(gradients, { X: [1, 2], W: [3, 4] }), { dX: [18, 64], dW: [6, 32] });
});

test("variables, assignments and loops are printed in the order in which they were built", async () => {
  const N = size("N", 3);
  const U = variable("U", placeholder("X", "i32", [N]));
  const runs = state("runs", call("i32", 0));
  const before = define("before", U);
  const largest = reducer(0, (best, x) => call("max", best, x));
  loop("t", N, (t) => {
    const top = reduce("top", {}, largest, U, { k: N });
    U.assignEach({ i: N }, (i) => ({ at: [i], value: U.load(i).add(top), if: i.gt(t) }));
    loop("u", 2, () => runs.assign(runs.add(placeholder("by", "i32"))), { while: runs.lt(4) });
  });
  U.assign(runs, { at: [0] });
  const results = await values([before, define("after", U)], { X: [1, 2, 3], by: 1 });
  assert.deepEqual(results, { before: [1, 2, 3], after: [4, 5, 12] });
  assert.throws(() => source(U), failure("type", /variable/));
  assert.throws(() => U.assignEach({ i: N }, () => ({ at: [0], value: 1 })), failure("name", /index i/));
});
