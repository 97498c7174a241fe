// Draws programs like those that people write: a few layers, filters and statistics, on 50,000 to 2,000,000 elements.
// At those sizes the automatic schedule tiles, packs, fuses and parallelizes its stages.
//
// Every step is continuous in its data and keeps its values near 1, so that two right results are close.

const EXTENTS = [
  1, 2, 3, 4, 5, 7, 8, 10, 12, 16, 24, 31, 32, 33, 48, 64, 65, 96, 100, 128, 130, 200, 256, 257, 384, 512,
];
const LONG_EXTENTS = [768, 1000, 1024, 1031, 2048, 2500, 4096, 10_007, 50_000, 200_001];
const [MIN_ELEMENTS, MAX_ELEMENTS] = [50_000, 2_000_000];
/** The multiply-adds of one step. The reference takes them one at a time. */
const MAX_WORK = 40_000_000;

const count = (shape) => shape.reduce((product, extent) => product * extent, 1);
const without = (list, at) => list.toSpliced(at, 1);

/** Numbers in [0, 1), from Mulberry32. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 0;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
}

class Draft {
  lines = [];
  /** The dtype and the shape of each input. An integer one has the `bound` that its values stay below. */
  inputs = {};
  /** The values that have names. */
  named = [];
  #names = 0;

  constructor(seed) {
    this.random = seeded(seed);
  }

  below = (bound) => Math.floor(this.random() * bound);
  pick = (choices) => choices[this.below(choices.length)];
  chance = (share) => this.random() < share;
  fresh = (prefix) => `${prefix}${++this.#names}`;

  /** An extent of at most `room`. */
  extent(room) {
    return this.pick([...EXTENTS, ...EXTENTS, ...LONG_EXTENTS].filter((extent) => extent <= Math.max(room, 1)));
  }

  input(shape, { dtype = "FLOAT", bound, fixed = false } = {}) {
    const name = this.fresh("X");
    this.inputs[name] = { dtype, shape, bound };
    this.lines.push(`${fixed ? "fixed " : ""}input ${name}: ${dtype}[${shape.join(", ")}]`);
    return name;
  }

  weights = (shape) => this.input(shape, { fixed: this.chance(0.4) });

  name({ text, shape }, prefix = "") {
    if (!prefix && /^\w+$/.test(text)) return { text, shape };
    return this.define(prefix, "", text, shape);
  }

  /** A definition in index form. `element` gets the names of the indices. */
  indexed(shape, element) {
    const indices = shape.map((_, axis) => `p${axis}`);
    const binders = indices.map((index, axis) => `${index} < ${shape[axis]}`);
    return this.define("", `[${binders.join(", ")}]`, element(indices), shape);
  }

  define(prefix, binders, text, shape) {
    const value = { text: this.fresh("S"), shape };
    this.lines.push(`${prefix}${value.text}${binders} = ${text}`);
    this.named.push(value);
    return value;
  }
}

/** Each takes a value to another, or to nothing if it does not suit that shape. */
const STEPS = {
  activation: (draft, { text, shape }) => ({
    text: draft
      .pick(["relu($)", "gelu($)", "tanh($)", "sigmoid($)", "abs($)", "($ * 0.7 + 0.1)", "exp(-square($))"])
      .replace("$", text),
    shape,
  }),
  bias: (draft, { text, shape }) => ({
    text: `(${text} ${draft.pick(["+", "*", "-"])} ${draft.weights(draft.chance(0.7) ? shape.slice(-1) : shape)})`,
    shape,
  }),
  residual(draft, { text, shape }) {
    const earlier = draft.pick(draft.named.filter((value) => String(value.shape) === String(shape)));
    return earlier && { text: `(${text} ${draft.pick(["+", "*"])} ${earlier.text})`, shape };
  },
  dense(draft, value) {
    const [rows, inner] = [value.shape.slice(0, -1), value.shape.at(-1)];
    const columns = draft.extent(Math.min(MAX_ELEMENTS / Math.max(count(rows), inner), MAX_WORK / count(value.shape)));
    const [shape, scale] = [[...rows, columns], (inner ** -0.5).toPrecision(3)];
    const isTransposed = draft.chance(0.5);
    const W = draft.weights(isTransposed ? [columns, inner] : [inner, columns]);
    if (draft.chance(0.7)) return { text: `(${value.text} @ ${W}${isTransposed ? ".T" : ""} * ${scale})`, shape };
    const { text } = draft.name(value);
    return draft.indexed(shape, (at) => {
      const weight = isTransposed ? `${W}[${at.at(-1)}, k]` : `${W}[k, ${at.at(-1)}]`;
      return `sum[k](${text}[${at.with(-1, "k")}] * ${weight}) * ${scale}`;
    });
  },
  denseFromTheLeft(draft, { text, shape }) {
    if (shape.length < 2) return;
    const inner = shape.at(-2);
    const rows = draft.extent(Math.min(MAX_ELEMENTS / Math.max(count(shape) / inner, inner), MAX_WORK / count(shape)));
    return {
      text: `(${draft.weights([rows, inner])} @ ${text} * ${(inner ** -0.5).toPrecision(3)})`,
      shape: shape.with(-2, rows),
    };
  },
  attention(draft, value) {
    const [length, depth] = value.shape.slice(-2);
    if (!depth || count(value.shape) * length > MAX_WORK / 2 || (count(value.shape) / depth) * length > MAX_ELEMENTS)
      return;
    const { text, shape } = draft.name(value);
    const keys = draft.chance(0.5) ? text : draft.input(shape);
    let scores = `${text} @ transpose(${keys}, -1, -2) / ${depth}`;
    if (draft.chance(0.3)) scores = `where(arange(${length})[:, None] >= arange(${length}), ${scores}, -inf)`;
    return { text: `(softmax(${scores}) @ ${keys})`, shape };
  },
  distances(draft, value) {
    const { text, shape } = draft.name(value);
    const centres = draft.extent(
      Math.min(MAX_ELEMENTS / Math.max(count(shape.slice(0, -1)), shape.at(-1)), MAX_WORK / count(shape)),
    );
    const C = draft.weights([centres, shape.at(-1)]);
    const measure = draft.pick(["mean[k](($) ** 2)", "mean[k](abs($))", "max[k](abs($))"]);
    return draft.indexed(shape.with(-1, centres), (at) =>
      measure.replace("$", `${text}[${at.with(-1, "k")}] - ${C}[${at.at(-1)}, k]`),
    );
  },
  softmax(draft, { text, shape }) {
    const axis = draft.chance(0.7) ? shape.length - 1 : draft.below(shape.length);
    const name = draft.pick(["softmax", "softmax", "log_softmax", "soft"]);
    return { text: `(${name}(tanh(${text}), axis=${axis}) * ${name === "log_softmax" ? 0.1 : shape[axis]})`, shape };
  },
  normalize(draft, { text, shape }) {
    const axis = draft.chance(0.7) ? shape.length - 1 : draft.below(shape.length);
    return { text: `${draft.pick(["layer_norm", "rms_norm", "lift"])}(${text}, ${axis})`, shape };
  },
  reduce(draft, { text, shape }) {
    const axes = shape.map((_, axis) => axis).filter(() => draft.chance(0.4));
    if (axes.length === 0 || axes.length === shape.length) return;
    const name = draft.pick(["sum", "mean", "max", "min", "var", "logsumexp"]);
    const scale = name === "sum" ? ` / ${count(axes.map((axis) => shape[axis]))}` : "";
    const operand = name === "logsumexp" ? `tanh(${text})` : text;
    return {
      text: `(${name}(${operand}, axis=[${axes}])${scale})`,
      shape: shape.filter((_, axis) => !axes.includes(axis)),
    };
  },
  permute(draft, { text, shape }) {
    const axes = shape
      .map((_, axis) => [draft.random(), axis])
      .sort(([a], [b]) => a - b)
      .map(([, axis]) => axis);
    return { text: `permute(${text}, [${axes}])`, shape: axes.map((axis) => shape[axis]) };
  },
  reshape(draft, { text, shape }) {
    const axis = draft.below(shape.length);
    const part = draft.pick(EXTENTS.filter((extent) => shape[axis] % extent === 0));
    const joins = axis > 0 && (shape.length > 3 || draft.chance(0.5));
    const next = joins
      ? without(shape, axis).with(axis - 1, shape[axis - 1] * shape[axis])
      : shape.toSpliced(axis, 1, part, shape[axis] / part);
    return { text: `reshape(${text}, [${next}])`, shape: next };
  },
  slice(draft, { text, shape }) {
    const [axis, step] = [draft.below(shape.length), draft.pick([1, 1, 2, -1])];
    const start = step > 0 ? draft.below(Math.min(shape[axis], 3)) : "";
    const extent = Math.ceil((shape[axis] - Number(start)) / Math.abs(step));
    return { text: `${text}[${":, ".repeat(axis)}${start}::${step}]`, shape: shape.with(axis, extent) };
  },
  cat(draft, { text, shape }) {
    const axis = draft.below(shape.length);
    const extent = draft.extent((MAX_ELEMENTS / count(shape) - 1) * shape[axis]);
    return {
      text: `cat([${text}, ${draft.input(shape.with(axis, extent))}], ${axis})`,
      shape: shape.with(axis, shape[axis] + extent),
    };
  },
  blur(draft, value) {
    const { text, shape } = draft.name(value);
    const axis = draft.below(shape.length);
    const [p, last] = [`p${axis}`, shape[axis] - 1];
    const [before, after] = draft.pick([
      [`max(${p} - 1, 0)`, `min(${p} + 1, ${last})`],
      [`(${p} + ${last}) % ${last + 1}`, `(${p} + 1) % ${last + 1}`],
    ]);
    return draft.indexed(
      shape,
      (at) =>
        `0.25 * ${text}[${at.with(axis, before)}] + 0.5 * ${text}[${at}] + 0.25 * ${text}[${at.with(axis, after)}]`,
    );
  },
  pool(draft, value) {
    if (value.shape.length < 2 || Math.min(...value.shape.slice(0, 2)) < 3) return;
    const { text, shape } = draft.name(value);
    const [window, stride] = [draft.pick([2, 3]), draft.pick([1, 2])];
    const pooled = shape.map((extent, axis) => (axis < 2 ? Math.floor((extent - window) / stride) + 1 : extent));
    const name = draft.pick(["max", "mean"]);
    return draft.indexed(
      pooled,
      ([y, x, ...rest]) =>
        `${name}[r < ${window}, s < ${window}](${text}[${[`${y} * ${stride} + r`, `${x} * ${stride} + s`, ...rest]}])`,
    );
  },
  convolve(draft, value) {
    if (value.shape.length !== 3 || 9 * count(value.shape) > MAX_WORK) return;
    const { text, shape } = draft.name(value);
    const [height, width, channels] = shape;
    const filters = draft.extent(
      Math.min(MAX_ELEMENTS / Math.max(height * width, 9 * channels), MAX_WORK / 9 / count(shape)),
    );
    const [W, y, x] = [draft.weights([3, 3, channels, filters]), "p0 + r - 1", "p1 + s - 1"];
    const padded = `(${text}[${y}, ${x}, c] if 0 <= ${y} < ${height} and 0 <= ${x} < ${width} else 0)`;
    return draft.indexed(
      [height, width, filters],
      () => `sum[r, s, c](${padded} * ${W}[r, s, c, p2]) * ${((9 * channels) ** -0.5).toPrecision(3)}`,
    );
  },
  cumsum(draft, { text, shape }) {
    const axis = draft.below(shape.length);
    return { text: `(cumsum(${text}, ${axis}) / ${shape[axis]})`, shape };
  },
  sort(draft, { text, shape }) {
    return { text: `sort(${text}, ${draft.below(shape.length)}, ${draft.pick(["true", "false"])})`, shape };
  },
  groupBy(draft, value) {
    const { text, shape } = draft.name(value);
    const groups = draft.extent(Math.min(shape[0], MAX_WORK / count(shape)));
    const keys = draft.input([shape[0]], { dtype: "i32", bound: groups });
    const name = draft.pick(["sum", "mean", "max"]);
    const reduced = (at) => `${name}[r](${text}[${at.with(0, "r")}], where=${keys}[r] == p0)`;
    // A group may be empty.
    const finish = { sum: `$ * ${(groups / shape[0]).toPrecision(3)}`, mean: "or_zero($)", max: "maximum($, -2)" }[
      name
    ];
    return draft.indexed(shape.with(0, groups), (at) => finish.replace("$", reduced(at)));
  },
  gather(draft, { text, shape }) {
    const rows = draft.extent((MAX_ELEMENTS / count(shape)) * shape[0]);
    return {
      text: `embedding(${text}, ${draft.input([rows], { dtype: "i32", bound: shape[0] })})`,
      shape: shape.with(0, rows),
    };
  },
  gram(draft, value) {
    const [rows, columns] = value.shape.slice(-2);
    if (!columns || count(value.shape) * columns > MAX_WORK || (count(value.shape) / rows) * columns > MAX_ELEMENTS)
      return;
    const { text, shape } = draft.chance(0.5) ? draft.name(value) : value;
    const product = draft.pick([
      `transpose(${text}, -1, -2) @ ${text}`,
      `einsum("...ki,...kj->...ij", ${text}, ${text})`,
    ]);
    return { text: `(${product} / ${rows})`, shape: shape.with(-2, columns) };
  },
  narrowWeights(draft, { text, shape }) {
    const inner = shape.at(-1);
    const columns = draft.extent(
      Math.min(MAX_ELEMENTS / Math.max(count(shape) / inner, inner), MAX_WORK / count(shape)),
    );
    const W = draft.chance(0.5)
      ? `${columns % 2 ? "bf16" : "f16"}(${draft.weights([inner, columns])})`
      : `(${draft.input([columns, inner], { dtype: "i8", bound: 100, fixed: draft.chance(0.5) })}.T / 100 - 0.5)`;
    return { text: `(${text} @ ${W} * ${(inner ** -0.5).toPrecision(3)})`, shape: shape.with(-1, columns) };
  },
  integers(draft, { text, shape }) {
    const inner = draft.extent(
      Math.min(MAX_WORK / count(shape), MAX_ELEMENTS / Math.max(count(shape) / shape.at(-1), shape.at(-1))),
    );
    const bytes = (extents) => draft.input(extents, { dtype: "u8", bound: 256 });
    const term = draft.pick([
      () => `${bytes(shape)} / 255`,
      () => `i32(${bytes(shape.with(-1, inner))}) @ ${bytes([inner, shape.at(-1)])} / ${inner * 2 ** 14}`,
      () => `argmax(${bytes(shape)}, axis=${draft.below(shape.length)}, keepdims=true) % 3`,
    ]);
    return { text: `(${text} + ${term()})`, shape };
  },
  masked(draft, value) {
    if (value.shape.length < 2) return;
    const { text, shape } = draft.name(value);
    const [axis, name] = [draft.below(shape.length), draft.pick(["sum", "max", "online_max"])];
    const withReduced = (at) => at.toSpliced(axis, 0, "k");
    const condition = draft.pick([
      () => `k <= ${draft.input([], { dtype: "i32", bound: shape[axis] })}`,
      () => "k <= p0",
      (at) => `k == 0 or ${draft.input(shape)}[${withReduced(at)}] > 0`,
    ]);
    const scale = name === "sum" ? ` / ${shape[axis]}` : "";
    return draft.indexed(
      without(shape, axis),
      (at) => `${name}[k](${text}[${withReduced(at)}], where=${condition(at)})${scale}`,
    );
  },
  gate(draft, { text, shape }) {
    if (shape.at(-1) % 2 === 1) return;
    const [a, b] = [draft.fresh("S"), draft.fresh("S")];
    draft.lines.push(`${a}, ${b} = chunk(${text}, 2, -1)`);
    return { text: `(${a} * silu(${b}))`, shape: shape.with(-1, shape.at(-1) / 2) };
  },
  upsample(draft, value) {
    if (2 * count(value.shape) > MAX_ELEMENTS) return;
    const { text, shape } = draft.name(value);
    const axis = draft.below(shape.length);
    return draft.indexed(shape.with(axis, 2 * shape[axis]), (at) => `${text}[${at.with(axis, `p${axis} // 2`)}]`);
  },
  filter(draft, value) {
    const { text, shape } = draft.name(value);
    const axis = draft.below(shape.length);
    const taps = draft.extent(Math.min(shape[axis], MAX_WORK / count(shape)));
    const W = draft.weights([taps]);
    const sum = (at) => `sum[k](${text}[${at.with(axis, `p${axis} + k`)}] * ${W}[k]) / ${taps}`;
    return draft.indexed(shape.with(axis, shape[axis] - taps + 1), sum);
  },
};
const FREQUENT = ["activation", "activation", "dense", "dense", "dense", "bias", "normalize"];

const PREAMBLE = `\
def soft(z, axis) { e = exp(z - max(z, axis=axis, keepdims=true)); result e / sum(e, axis=axis, keepdims=true) }
def layer_norm(x, axis) { d = x - mean(x, axis=axis, keepdims=true); result d * rsqrt(mean(d * d, axis=axis, keepdims=true) + 0.1) }
def rms_norm(x, axis) = x / sqrt(mean(square(x), axis=axis, keepdims=true) + 0.1)
def lift(z, axis) = sqrt(z - min(z, axis=axis, keepdims=true)) ** 2
reducer online_max(x) { init top = -inf, n = 0; step top = max(top, x), n = n + 1; merge top = max(top, other.top), n = n + other.n; result top + 1 / n }
def or_zero(x) = 0 if isnan(x) else x
`;

function firstShape(draft, minElements) {
  const shape = [];
  while (count(shape) < minElements) {
    if (shape.length === 4) shape.length = 0;
    shape.push(draft.extent(((MAX_ELEMENTS / MIN_ELEMENTS) * minElements) / count(shape)));
  }
  return shape;
}

/**
 * Gives the inputs, and `source(dtype)`: the program's text for floats of that dtype. The first input has at least
 * `minElements` elements.
 */
export function realisticProgram(seed, minElements = MIN_ELEMENTS) {
  const draft = new Draft(seed);
  const shape = firstShape(draft, minElements);
  let value = { text: draft.input(shape), shape };
  draft.named.push(value);
  for (let left = 2 + draft.below(6); left > 0; ) {
    const next = STEPS[draft.pick([...Object.keys(STEPS), ...FREQUENT])](draft, value);
    if (!next) continue;
    value = draft.chance(0.4) ? draft.name(next, draft.chance(0.15) ? "output " : "") : next;
    left--;
  }
  draft.name(value, "output ");
  const text = `${PREAMBLE}${draft.lines.join("\n")}\n`;
  return { inputs: draft.inputs, source: (dtype) => text.replaceAll("FLOAT", dtype) };
}
