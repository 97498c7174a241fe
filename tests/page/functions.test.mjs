// The page's pure functions, without a browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { importPageCode as load } from "../../scripts/lib/page-code.mjs";

const { applied, setSize, withFirstDirectives, withoutSchedule } = await load("source/edits.ts");
const { measure } = await load("../../js/tools/timing.ts");
const { exact } = await load("ui/format.ts");
const { solveSizes } = await load("data/sizes.ts");
const { shrink } = await load("engine/shrink.ts");
const { legendTexts, roundTicks, tickTexts } = await load("output/ticks.ts");
const { readTyped } = await load("data/typed.ts");
const { cornerOf } = await load("trace/corner.ts");
const { difference } = await load("engine/agreement.ts");

const block = (stage, isAutomatic, ...texts) => ({ stage, isAutomatic, directives: texts.map((text) => ({ text })) });

test("a size is set where it is written, or gets a line", () => {
  const sized = (source) => applied(source, [setSize(source, "N", 7)]);
  assert.equal(sized("# size N = 1\nsize MN = 2, N=1_000 # N = 3"), "# size N = 1\nsize MN = 2, N=7 # N = 3");
  assert.equal(sized("size M = 1; size N = 2; input X: f32[N]"), "size M = 1; size N = 7; input X: f32[N]");
  assert.equal(sized("# Title\ninput X: f32[N]"), "# Title\nsize N = 7\ninput X: f32[N]");
});

test("a prefix of a schedule has no block for a cache that is not made yet", () => {
  const blocks = [
    block("Y", false, "unroll(i)", "cache_read(X, Xp)"),
    block("Xp", true, "vectorize(i)"),
    block("T", true, "inline()"),
  ];
  const prefix = (count) =>
    withFirstDirectives("schedule Y { unroll(i); cache_read(X, Xp) }", blocks, ["T", "Y"], count)
      .replace(/\s+/g, " ")
      .trim();
  assert.equal(prefix(1), "schedule Y { unroll(i) } schedule T {}");
  assert.equal(prefix(2), "schedule Y { unroll(i) cache_read(X, Xp) } schedule Xp { vectorize(i) } schedule T {}");
});

test("an exact value is the shortest text of its dtype", () => {
  const texts = [
    exact(Math.fround(0.1), "f32"),
    exact(0.0999755859375, "f16"),
    exact(Math.fround(0.1), "f64"),
    exact(-0, "f32"),
    exact(2n ** 63n - 1n, "i64"),
  ];
  assert.deepEqual(texts, ["0.1", "0.1", "0.10000000149011612", "-0", "9223372036854775807"]);
});

test("only a few integers that are off by one can be put down to rounding", () => {
  const bytes = (...first) => ({
    dtype: "u8",
    shape: [2000],
    data: new Uint8Array(2000).map((_, at) => first[at] ?? 0),
  });
  const offByOne = (...first) => difference("Y", bytes(...first), bytes()).offByOne;
  assert.deepEqual([offByOne(1, 1), offByOne(1, 1, 1), offByOne(2, 1)], [[0, 1], null, null]);
});

test("agreement allows rounding and nothing else", () => {
  const count = (Data, dtype, got, wanted) =>
    difference("Y", { dtype, shape: [2], data: new Data(got) }, { dtype, shape: [2], data: new Data(wanted) })?.count;
  assert.equal(count(Float32Array, "f32", [100.001, Number.NaN], [100, Number.NaN]), undefined);
  assert.equal(count(Float32Array, "f32", [101, 5], [100, Number.NaN]), 2);
  assert.equal(count(Float32Array, "f32", [Infinity, 1], [-Infinity, 1]), 1);
  assert.equal(count(BigInt64Array, "i64", [2n ** 60n, 1n], [2n ** 60n + 1n, 1n]), 1);
});

test("slow first runs do not leave a quick kernel timed below the clock's grain", () => {
  const delays = [8, 5];
  const time = (runs) => Math.floor((runs * 0.001 + (delays.shift() ?? 0)) * 10) / 10;
  assert.ok(Math.abs(measure(time, 40).milliseconds - 0.001) < 0.0001);
});

test("typed values read alike however they are written, and what is ambiguous is refused", () => {
  const read = (text, dtype = "f32") => {
    const { shape, data } = readTyped("X", text, dtype).tensor;
    return [shape, [...data]];
  };
  for (const text of [
    "1 -2.5\n3 4",
    " 1, -2.5,\n\n3, 4\n",
    "1,-2.5\n3,4",
    "1\u00a0−2.5\n3 4",
    "[[1, -2.5], [3, 4],]",
    "[[ 1.  -2.5]\n [ 3.   4. ]]",
    "1\t-2,5\n3\t4\n",
    "1;-2,5\n3;4",
  ]) {
    assert.deepEqual(
      read(text),
      [
        [2, 2],
        [1, -2.5, 3, 4],
      ],
      text,
    );
  }
  assert.deepEqual(read("[9007199254740993]", "i64"), [[1], [9007199254740993n]]);
  assert.deepEqual(read("[True, nan, -inf]"), [[3], [1, Number.NaN, -Infinity]]);
  for (const [text, message] of [
    ["1,5 2,5", /"1,5" may be one number or two/],
    ["1,5, 2,5", /"1,5" may be one number or two/],
    ["1 2; 3 4", /semicolon/],
    ["1 2\n3 x", /"x" on line 2 is no number/],
    ["a\tb\n1\t2\n3\t4", /"a" is no plain number[\s\S]*without a header/],
    ["1,,2", /missing on line 1/],
    ["1 2\n3", /ragged/],
    ["[[1, 2]", /brackets/],
    [" ", /nothing is typed/],
  ]) {
    assert.throws(() => read(text), message, text);
  }
});

test("taking the schedule away leaves the rest as it was", () => {
  const source = "a = X\nschedule a {} # plain\noutput Y = a\n\nschedule Y {\n  unroll(i) # }\n}\n\n";
  assert.equal(withoutSchedule(source), "a = X\n# plain\noutput Y = a");
});

test("a large tensor is traced in its corner", () => {
  const { shape, find } = cornerOf([700, 700]);
  assert.deepEqual(shape, [32, 32]);
  assert.deepEqual([0, 31, 32, 701, 32 * 700, null].map(find), [0, 31, null, 33, null, null]);
});

test("sizes are solved through formulas, and where there is not one solution the reason is given", () => {
  const solve = (formulas, shape) => {
    const shapesAt = (sizes) =>
      formulas(sizes).every((extent) => extent >= 0 && extent < 1e6) ? { X: { shape: formulas(sizes) } } : null;
    const { sizes, miss } = solveSizes(shapesAt, { H: 48, K: 3 }, new Map([["X", shape]]));
    return miss?.reason ?? sizes;
  };
  assert.deepEqual(
    solve(({ H, K }) => [8 * H, K], [512, 0]),
    { H: 64, K: 0 },
  );
  assert.deepEqual(
    solve(({ H, K }) => [H + K - 1, K], [100, 5]),
    { H: 96, K: 5 },
  );
  assert.deepEqual(
    solve(({ H, K }) => [H * H, 2 ** K], [81, 1024]),
    { H: 9, K: 10 },
  );
  assert.deepEqual(
    solve(({ H }) => [H - 40], [1]),
    { H: 41, K: 3 },
  );
  assert.match(
    solve(({ H }) => [8 * H], [500]),
    /no H gives X 500 along axis 0: H = 62 gives 496, and H = 63 gives 504/,
  );
  assert.match(
    solve(({ H }) => [Math.floor(H / 2)], [10]),
    /several values of H/,
  );
  assert.match(
    solve(({ H, K }) => [H * K], [12]),
    /does not settle H and K/,
  );
  assert.match(
    solve(({ H }) => [H, H], [4, 5]),
    /X has 4 along axis 1, since another of its axes needs H = 4/,
  );
  assert.match(
    solve(({ H }) => [H, 3], [4, 5]),
    /declared with 3 along axis 1/,
  );
  assert.match(
    solve(({ H }) => [H], [2e6]),
    /cannot have as many as/,
  );
});

test("an axis has round labels that span its values, whatever their size", () => {
  const labels = (low, high, isWhole = false) => tickTexts(roundTicks(low, high, isWhole)).join(" ");
  assert.equal(labels(-0.3, 0.7), "−0.4 −0.2 0 0.2 0.4 0.6 0.8");
  assert.equal(labels(0, 2, true), "0 1 2");
  assert.equal(labels(1000.01, 1000.04), "1000.01 1000.02 1000.03 1000.04");
  assert.equal(labels(0, 2.4e9), "0 5e8 1e9 1.5e9 2e9 2.5e9");
  assert.equal(labels(-1.7e308, 1.7e308), "−1.7e308 1.7e308");
  assert.equal(labels(0, 5e-324), "0 5e-324");
  assert.deepEqual(
    legendTexts(0, 450000, false, () => true),
    ["0", "112500", "225000", "337500", "450000"],
  );
  assert.deepEqual(
    legendTexts(0, 7, true, () => true),
    ["0", "7"],
  );
});

test("shrinking keeps each cell where there is room, and leaves what is not finite out of a mean", () => {
  const grid = { start: 0, rows: 1, columns: 4, rowStride: 4, columnStride: 1 };
  const same = shrink(Float64Array.of(0.1, NaN, 3, -Infinity), grid, 1, 4);
  assert.deepEqual([same.values[0], same.values[2], ...same.nonFiniteShares], [0.1, 3, 0, 1, 0, 1]);
  const { values, nonFiniteShares } = shrink(Float32Array.of(2, NaN, NaN, 4), grid, 1, 1);
  assert.deepEqual([...shrink(BigInt64Array.of(1n, 2n, 3n, 4n), grid, 1, 4).values], [1, 2, 3, 4]);
  assert.deepEqual([values[0].toFixed(6), nonFiniteShares[0].toFixed(3)], ["3.000000", "0.583"]);
});
