// The benchmark's programs agree with their references, its check can fail, and its options and figures mean what its
// manual says. No speed is asserted, and neither C nor any other peer is needed.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { build } from "esbuild";
import { compile } from "nestling";
import { sourcePath } from "../../bench/contenders/c.mjs";
import { SPELLINGS as LITERT_SPELLINGS } from "../../bench/contenders/litert-spellings.mjs";
import { HOLDOUT_SPELLINGS } from "../../bench/contenders/ort-holdout.mjs";
import { WIDE_SPELLINGS } from "../../bench/contenders/ort-wide.mjs";
import { readOptions } from "../../bench/lib/options.mjs";
import { expectAllRight, fastest, race } from "../../bench/lib/race.mjs";
import { markdown } from "../../bench/lib/report.mjs";
import { rankCorrelation } from "../../bench/lib/statistics.mjs";
import { ranking, SURVEYS } from "../../bench/lib/surveys.mjs";
import { openEngine } from "../../bench/lib/tabs.mjs";
import { checker } from "../../bench/workloads/check.mjs";
import { findWorkload, inputsOf, sizesOf, sourceOf, UNLISTED, WORKLOADS } from "../../bench/workloads/index.mjs";
import { count, joined, mapValues } from "../../bench/workloads/tensors.mjs";
import { at } from "../../scripts/lib/system.mjs";

const IN_C = WORKLOADS.filter(({ peers }) => peers.includes("c"));

function smallProblem(workload) {
  const small = { ...workload, sizes: mapValues(workload.sizes, (size) => 3 + Math.floor(Math.log2(size) / 2)) };
  const sizes = sizesOf(small, "odd", 1);
  return { workload, sizes, inputs: inputsOf(workload, sizes, 1) };
}

// Many workloads differ only in their sizes.
const PROGRAMS = new Map([...UNLISTED, ...WORKLOADS].map((workload) => [sourceOf(workload), workload]));

for (const workload of PROGRAMS.values()) {
  test(`the benchmark checks ${workload.name}`, async () => {
    const problem = smallProblem(workload);
    const program = await compile(sourceOf(workload));
    const resultIn = async (engine) =>
      joined(
        Object.values(await program.run(problem.inputs, { sizes: problem.sizes, engine })).map(({ data }) => data),
      );
    // The interpreter stands in for C.
    const check = checker(problem, workload.expected ? undefined : await resultIn("interpreter"));
    const result = Float64Array.from(await resultIn("wasm"), Number);
    check(result);
    result[result.length - 1] += 1 + workload.slack;
    assert.throws(() => check(result), /wrong result/);
    assert.throws(() => check(result.subarray(1)), /wrong result/);
  });
}

test("a reference that is all zeros, or not finite, is refused", () => {
  const problem = { ...smallProblem(findWorkload("logsumexp-rows")), sizes: { M: 2 } };
  for (const value of [0, Infinity, NaN]) {
    assert.throws(() => checker(problem, Float32Array.of(0, value)), /has a magnitude of/);
  }
  assert.throws(() => checker(problem), /has no reference/);
});

test("each kernel in C takes its program's inputs in order, and then its result", async () => {
  for (const workload of IN_C) {
    const sizes = sizesOf(workload, "listed", 1);
    const { inputs, outputs } = (await compile(sourceOf(workload))).describe({ sizes });
    const results = Object.values(outputs);
    const elements = results.reduce((total, { shape }) => total + count(shape), 0);
    assert.equal(workload.outputs(sizes), elements, workload.name);
    for (const { dtype } of results) assert.equal(dtype, workload.dtype, workload.name);
    const [signature] = readFileSync(at(sourcePath(workload)), "utf8").match(/^KERNEL[^{]*/m);
    const parameters = signature.match(/\w+ \w+(?=\[restrict)/g);
    const declared = Object.entries(inputs).map(([name, { dtype }]) => `${dtype} ${name}`);
    assert.deepEqual(parameters, [...declared, `${workload.dtype} out`], workload.name);
  }
});

test("a library races every workload that it has a formulation for", () => {
  const racing = (peer) => IN_C.flatMap(({ name, peers }) => (peers.includes(peer) ? name : [])).sort();
  assert.deepEqual(Object.keys({ ...WIDE_SPELLINGS, ...HOLDOUT_SPELLINGS }).sort(), racing("ort"));
  assert.deepEqual(Object.keys(LITERT_SPELLINGS).sort(), racing("litert"));
});

test("the benchmark's options select rows, and refuse what cannot be measured", () => {
  const read = (line) => readOptions(line.split(" "));
  const names = (workloads) => workloads.map(({ name }) => name);
  assert.equal(new Set(names(WORKLOADS)).size, WORKLOADS.length);
  assert.deepEqual(names(read("attention").workloads), ["attention"]);
  assert.deepEqual(names(read("cumsum fir").workloads), ["fir", "cumsum-last"]);
  assert.deepEqual(read("wide --engine firefox,node22").settings.engines, ["firefox", "node22"]);
  assert.deepEqual([...new Set(read("model").surveys[0].over.map(({ group }) => group))], ["core", "wide"]);
  assert.deepEqual(names(read("unscheduled --over fir,gelu").surveys[0].over), ["gelu", "fir"]);
  assert.throws(() => read("wide --engine safari"), /--engine takes chromium, .* not "safari"/);
  assert.throws(() => read("model --over nothing"), /no row "nothing"/);
  assert.throws(() => read("wide --threads 2"), /only with --sizes listed and --threads 1/);
  assert.throws(() => read("keystroke --engine node"), /needs --engine chromium/);
  assert.throws(() => read("core --engine node --peers jax"), /needs --engine chromium or firefox/);
});

test("a group's table has a column for each other way in which it was measured", () => {
  const row = (name, ratio, changes) => ({
    ...{ engine: "Node 24.1", group: "core", variant: "listed", threads: 1, name, ratio, sizes: { N: 8 } },
    ...{ spellings: [], ours: { medianMs: 1 }, peer: { contender: "ort", form: "Add" }, ...changes },
  });
  const rows = [row("a", 2), row("b", 8), row("b", 3, { threads: 2 }), row("a", 1, { engine: "Firefox 140.0" })];
  rows.push(row("b", undefined, { engine: "Firefox 140.0", ours: undefined }));
  const text = markdown({ machine: "", versions: {}, settings: {}, rows, extras: [], failures: [] });
  assert.deepEqual(text.match(/^\| [^-].*/gm), [
    "| workload | sizes | Nestling ms | fastest peer | ratio | on 2 threads | in Firefox 140 |",
    "| a | N 8 | 1.00 | ort, Add | 2.00 |  | 1.00 |",
    "| b | N 8 | 1.00 | ort, Add | 8.00 | 3.00 | failed |",
    "| **geometric mean** |  |  |  | **4.00** | **3.00** | **1.00** |",
    "| **worst** |  |  |  | **2.00** | **3.00** | **1.00** |",
  ]);
});

test("the rank correlation looks only at order, and shares the ranks of ties", () => {
  assert.equal(rankCorrelation([1, 2, 3, 4], [1, 10, 100, 1000]), 1);
  assert.equal(rankCorrelation([9, 10, 11], [3, 2, 1]), -1);
  // 1 - 6 * (sum of the squared differences of rank) / (n * (n * n - 1))
  assert.equal(rankCorrelation([1, 2, 3, 4, 5], [2, 1, 4, 3, 5]), 1 - (6 * 4) / (5 * 24));
  assert.equal(rankCorrelation([1, 1, 2], [1, 2, 3]), 1.5 / Math.sqrt(1.5 * 2));
  assert.equal(rankCorrelation([5, 5, 5], [1, 2, 3]), undefined);
});

test("the survey of the model sums up each workload's ranking", () => {
  const found = (workload, ...times) => ({ workload, figures: ranking(times.map((time, cost) => ({ cost, time }))) });
  assert.deepEqual(SURVEYS.model.summarize([found("a", 1, 2, 3), found("b", 8, 2, 1), found("c", 1, 2)]), {
    "rank correlation, median of 2": 0,
    "first choice's time over the best, geometric mean": Math.exp(Math.log(8) / 3),
    "first choice's time over the best, worst of 3 (b)": 8,
  });
});

test("a tab in Node races, passes on an error, and reports its own end", async (context) => {
  const engine = await openEngine("node");
  context.after(() => engine.close());
  const tab = await engine.tab("unscheduled", 1);
  const { workload, sizes } = smallProblem(findWorkload("softmax"));
  const [spellings] = await race([{ tab, workload, sizes }], { seed: 1, rounds: 2, roundMs: 0, warmUpMs: 0 });
  expectAllRight(spellings);
  assert.deepEqual(
    spellings.map(({ form }) => form),
    ["auto", "none"],
  );
  assert.equal(fastest(spellings).rounds.length, 2);
  await assert.rejects(tab.call("prepare", "nothing", {}, 1), /there is no workload nothing/);
  await tab.close();
  await assert.rejects(tab.call("tearDown"), /Node ended with/);
});

test("the benchmark starts without the packages that it is about to install", async () => {
  const { metafile } = await build({
    entryPoints: [at("bench/run.mjs")],
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    platform: "node",
    packages: "external",
  });
  // A set also visits what is added to it while it is walked.
  const reached = new Set(Object.values(metafile.outputs).map(({ entryPoint }) => entryPoint));
  for (const file of reached) {
    for (const { path, kind, external } of metafile.inputs[file].imports) {
      if (kind !== "import-statement") continue;
      if (external) assert.match(path, /^node:/, `${file} imports ${path}`);
      else reached.add(path);
    }
  }
  assert.ok(reached.size > 1);
});
