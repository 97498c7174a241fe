// Holds what the lessons say to the compiler. Speed is the benchmark's row `lesson`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { agree, analyze, requestFor, trace, withKernel } from "./engine.mjs";

const { LESSONS, judge, bytesText, countText } = await importPageCode(
  "lessons/catalog.ts",
  "lessons/judge.ts",
  "ui/format.ts",
);
const [matmul, blur, sum] = await Promise.all(LESSONS.map(async ({ load }) => (await load()).STEPS));

const everything = (nodes) => nodes.flatMap((node) => [node, ...everything(node.body ?? [])]);

async function nestOf(source) {
  const { compiled, problems } = await analyze(source);
  assert.deepEqual(problems, []);
  const nodes = everything(compiled.nest.run);
  const find = (type) => (name) => nodes.find((node) => node.type === type && node.name === name);
  const loops = (name) => nodes.filter((node) => node.type === "loop" && node.name === name);
  return { ...compiled, loop: find("loop"), buffer: find("buffer"), loops, text: compiled.nest.text };
}

const refusalOf = async (source) => (await analyze(source)).problems.map(({ kind }) => kind);
const says = (step, text) =>
  assert.ok([...step.paragraphs, step.question, step.explanation].join().includes(text), text);

const steps = [...matmul, ...blur, ...sum];

test("each step offers its answer, and its button names every directive that it adds or takes out", async () => {
  const directivesOf = (source) => source.slice(source.indexOf("schedule ")).match(/^ {2}\w+\(.*\)$/gm) ?? [];
  const onlyIn = (text, other) => directivesOf(text).filter((line) => !directivesOf(other).includes(line));
  const listed = (labels) =>
    labels.filter((label) => label.endsWith(")")).map((label) => label.replace(/^(\w+: )?/, "  "));
  for (const { title, choices, answer, before, after, change } of steps) {
    assert.ok(choices.includes(answer), title);
    assert.notEqual(before, after);
    assert.deepEqual([change.isIn(before), change.isIn(after)], [false, true], title);
    assert.equal(change.takeBack(after), before);
    if (title === matmul.at(-1).title) continue;
    assert.deepEqual(onlyIn(after, before), listed(change.adds));
    assert.deepEqual(onlyIn(before, after), listed(change.removes));
    assert.equal(
      directivesOf(after).length - directivesOf(before).length,
      listed(change.adds).length - change.removes.length,
    );
  }
});

test("a step of the matmul or the blur starts where the one before it ends", () => {
  for (const lesson of [matmul, blur]) {
    for (const [at, { before }] of lesson.slice(1).entries()) assert.equal(before, lesson[at].after);
  }
});

test("a step's change leaves the learner's other edits as they are", () => {
  const edited = (text) => text.replace("\ninput", " # mine\nextra = 1\ninput");
  for (const { before, after, change } of steps) assert.equal(change.make(edited(before)), edited(after));
  const [, , , registers] = matmul;
  const smaller = (text) => text.replace("6, 8)", "4, 8) # four rows");
  assert.equal(registers.change.make(smaller(registers.before)), smaller(registers.after));
  assert.equal(matmul[0].change.make(matmul.at(-1).after).trimEnd(), matmul[0].after);
});

test("a change is known by the nest that it gives, however it is written", async () => {
  const isMade = async (step, text, earlier = null) =>
    (await judge(step, await analyze(text), earlier, analyze)).isMade;
  const adding = (step, directives) => step.before.replace(/\}$/, `\n${directives}\n}`);
  for (const step of steps.filter(({ result }) => result === undefined)) {
    assert.deepEqual([await isMade(step, step.before), await isMade(step, step.after)], [false, true], step.title);
  }
  const cases = [
    [matmul[0], "reorder(i, k, j)", true],
    [matmul[0], "reorder(k, i, j)", false],
    [matmul[0], "reorder(j, k, i)", false],
    [matmul[0], "reorder(k, j); reorder(j, k)", false],
    [matmul[0], "# reorder(k, j)", false],
    [matmul[0], "reorder(k, jj)", false],
    [matmul[1], "vectorize(j, 4)", false],
    [matmul[2], "split(j, c, d, 8); split(i, a, b, 6); reorder(a, c, k, b, d)", true],
    [matmul[2], "tile(i, j, io, jo, ii, ji, 8, 8)", false],
    [matmul[3], "unroll(ii, 6)", true],
    [matmul[3], "unroll(ii, 2)", false],
    [matmul[5], "cache_read(B, strip, at = jo)", true],
    [matmul[5], "cache_read(B, Bp, at=io)", false],
    [matmul[7], "parallel(io)", false],
    [blur[1], "inline()", true],
    [blur[2], "compute_at(by, y)", true],
    [blur[2], "compute_root()", false],
    [sum[3], "vectorize(k, 8)", true],
    [sum[3], "vectorize(q, 4)", false],
    [sum[4], "split(k, a, b, 250); cache_write(block, at=a)", true],
    [sum[4], "split(k, ko, ki, 250)", false],
  ];
  for (const [step, directives, expected] of cases) {
    assert.equal(await isMade(step, adding(step, directives)), expected, `${step.title}: ${directives}`);
  }
  assert.ok(await isMade(blur[1], blur[1].before.replace(/schedule bx .*/s, "schedule bx { inline() }")));
  assert.ok(await isMade(matmul[3], matmul[3].after.replace("M = 512", "M = 100")));
  assert.ok(!(await isMade(blur[0], blur[0].before.replace("H = 272", "H = 544"))));

  const smaller = (text) => text.replace("6, 8)", "4, 8)");
  assert.ok(await isMade(matmul[3], smaller(matmul[3].after), smaller(matmul[3].before)));
  assert.ok(!(await isMade(matmul[3], smaller(matmul[3].before), matmul[3].before)));
});

test("every schedule of the matmul and the blur agrees with the interpreter", async () => {
  for (const source of new Set([...matmul, ...blur].flatMap(({ before, after }) => [before, after]))) {
    const request = await requestFor(source, source.includes("size M") ? { M: 14, K: 19, N: 21 } : { H: 15, W: 13 });
    const { difference, obstacle } = await agree(request);
    assert.deepEqual([difference, obstacle], [null, null], source);
  }
});

test("the matmul lesson's counts", async () => {
  const [rows, lanes, tile, registers, strip, pack, unroll, threads, race] = matmul;
  const plain = await nestOf(rows.before);
  assert.equal(rows.answer, `${countText(4 * plain.tensors.find(({ name }) => name === "B").shape[1])} bytes`);
  assert.ok((await nestOf(rows.after)).loop("k").body.some(({ name }) => name === "j"));

  const width = (await nestOf(lanes.after)).loop("j").lanes;
  says(lanes, `take ${width} values`);
  assert.equal(lanes.answer, String(width / 4));

  const { events, grids } = await trace(tile.after, { M: 6, K: 1, N: 8 });
  const operands = events.flatMap(({ accesses }) => accesses).filter(({ grid }) => /^[AB]$/.test(grids[grid].name));
  assert.equal(
    tile.answer,
    String(new Set(operands.flatMap(({ grid, cells }) => cells.map((at) => `${grid} ${at}`))).size),
  );

  const unrolled = await nestOf(registers.after);
  assert.equal(unrolled.loop("ii").unroll, "full");
  assert.equal(registers.answer, String((unrolled.loop("ii").extent * unrolled.loop("ji").lanes) / 4));

  const packed = await nestOf(pack.after);
  assert.equal(strip.answer, bytesText(packed.buffer("Bp").bytes));
  assert.deepEqual(
    packed.loops("io").map(({ extent }) => extent),
    [85, 1],
  );
  assert.equal(pack.answer, "86");

  const k = (await nestOf(unroll.after)).loops("k").find((loop) => loop.unroll);
  assert.equal(unroll.answer, `${k.extent / k.unroll} times`);

  const jo = (await nestOf(threads.after)).loop("jo");
  assert.ok(jo.isParallel && jo.body.some(({ name }) => name === "Bp"));
  says(threads, `Its ${jo.extent} strips`);

  const automatic = (await nestOf(race.after)).blocks.flatMap(({ directives }) => directives);
  assert.match(automatic.map(({ text }) => text).join(), /unroll\(ii\).*cache_read\(B/);
});

test("the blur lesson's counts", async () => {
  const [root, inline, row, slide, strips, both] = blur;
  const recomputed = async (source) => (await trace(source, inline.traced)).events.at(-1).counts.recomputed;
  const buffer = async (source) => (await nestOf(source)).buffer("bx");

  says(root, `a buffer of ${bytesText((await buffer(root.before)).bytes)}`);
  assert.equal(root.answer, bytesText((await buffer(root.after)).bytes));
  assert.equal(await recomputed(root.after), 0);

  assert.equal(await buffer(inline.after), undefined);
  assert.equal(inline.answer, String(14 * 8 + (await recomputed(inline.after))));
  for (const step of [inline, row]) says(step, `${await recomputed(step.after)} `);
  assert.equal(await recomputed(row.after), await recomputed(inline.after));

  for (const step of [slide, strips]) assert.equal(step.answer, String(await recomputed(step.after)));
  assert.deepEqual(await refusalOf(slide.after.replace("schedule by {", "$& parallel(y)")), ["schedule"]);
  says(strips, `Trace counts ${await recomputed(strips.after.replace("yi, 4", "yi, 6"))}`);
  says(both, `still ${await recomputed(both.after)} values`);

  const tall = { after: both.after.replace("yi, 4", "yi, 32") };
  const rows = [row, slide, strips, both, tall].map(async ({ after }) => (await buffer(after)).shape[0]);
  assert.deepEqual(await Promise.all(rows), [3, 3, 6, Number(both.answer), 3]);
});

test("the sum lesson's results", async () => {
  const [rounding, lanes, chains, merge, blocks, threaded] = sum;
  const total = async (source) =>
    withKernel(await requestFor(source), (kernel) => {
      kernel.run();
      return kernel.outputs.S.data[0];
    });

  assert.equal(await total(rounding.before), 16);
  assert.equal(rounding.answer, countText(await total(rounding.after)));
  assert.equal(lanes.answer, String((await total(lanes.after)) - 2 ** 24));
  says(lanes, countText(await total(lanes.after)));
  assert.equal(chains.answer, String((await nestOf(chains.after)).buffer("S.lanes").bytes / 16));

  assert.deepEqual([await refusalOf(merge.before), await refusalOf(merge.after)], [[], ["schedule"]]);
  const [promise] = /merge s = [^`]*/.exec(merge.explanation);
  const { problems } = await analyze(merge.after.replace("+ x", `+ x\n ${promise}`));
  assert.match(problems.map(({ message, hint }) => `${message} ${hint}`).join(), /gives .* merged with/);

  const [plain, blocked] = [await total(blocks.before), await total(blocks.after)];
  says(blocks, `gives ${countText(plain.toFixed(2))}`);
  assert.ok(Math.abs(plain - 10_000) > 100 * Math.abs(blocked - 10_000));
  says(blocks, `${(await nestOf(blocks.after)).loop("ko").extent} more additions`);

  assert.ok((await nestOf(threaded.after)).buffer("S.blocks").shape[0] <= 32);
});
