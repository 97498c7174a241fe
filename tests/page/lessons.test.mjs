// Holds what the lessons say to the compiler. Speed is the benchmark's row `lesson`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { agree, analyze, examiner, moduleText, requestFor, trace, withKernel } from "./engine.mjs";
import { LESSON_FILES, stepsOf } from "./lesson-files.mjs";

const { judge, mismatchOf, standingOf, totalsOf, bytesText, countText } = await importPageCode(
  "engine/mismatch.ts",
  "lessons/judge.ts",
  "lessons/standing.ts",
  "trace/totals.ts",
  "ui/format.ts",
);
const [matmul, blur, sum, bytes, loops, backward] = ["matmul", "blur", "sum", "bytes", "loops", "backward"].map(
  stepsOf,
);
const challenges = [...LESSON_FILES.keys()].flatMap(stepsOf).filter(({ challenge }) => challenge);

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
const wordsOf = ({ text, quiz, explanation }) =>
  [...text, ...quiz.question, ...explanation].map(({ raw }) => raw).join();
const says = (step, text) => assert.ok(wordsOf(step).includes(text), text);
const outputsOf = async (source) =>
  Object.fromEntries((await examiner.caseOf(source)).outputs.map(({ name, data }) => [name, [...data]]));

const steps = [...matmul, ...blur, ...sum];

test("each step's button names every directive that it adds or takes out", async () => {
  const directivesOf = (source) => source.slice(source.indexOf("schedule ")).match(/^ {2}\w+\(.*\)$/gm) ?? [];
  const onlyIn = (text, other) => directivesOf(text).filter((line) => !directivesOf(other).includes(line));
  const listed = (labels) =>
    labels.filter((label) => /^\w.*\)$/.test(label)).map((label) => label.replace(/^(\w+: )?/, "  "));
  for (const { title, before, after, change } of steps) {
    assert.notEqual(before, after);
    assert.deepEqual([change.isIn(before), change.isIn(after)], [false, true], title);
    assert.equal(change.takeBack(after), before);
    if (title === matmul.at(-1).title) continue;
    assert.deepEqual(onlyIn(after, before), listed(change.adds));
    assert.deepEqual(onlyIn(before, after), listed(change.removes));
    assert.equal(
      directivesOf(after).length - directivesOf(before).length,
      listed(change.adds).length - listed(change.removes).length,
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
  for (const { before, after, change } of [...steps, ...bytes.slice(1, 2)]) {
    assert.equal(change.make(edited(before)), edited(after));
    assert.equal(change.takeBack(edited(after)), edited(before));
  }
  const [, , , registers] = matmul;
  const smaller = (text) => text.replace("6, 8)", "4, 8) # four rows");
  assert.equal(registers.change.make(smaller(registers.before)), smaller(registers.after));
  assert.equal(matmul[0].change.make(matmul.at(-1).after).trimEnd(), matmul[0].after);
});

test("a change is known by the nest that it gives, however it is written", async () => {
  const isMade = async (step, text, earlier = null) =>
    (await judge(step, await analyze(text), earlier, analyze)).isMade;
  const adding = (step, directives) => step.before.replace(/\}$/, `\n${directives}\n}`);
  for (const step of steps.filter((step) => step !== sum[0])) {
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
  assert.equal(rows.quiz.answer, `${countText(4 * plain.tensors.find(({ name }) => name === "B").shape[1])} bytes`);
  assert.ok((await nestOf(rows.after)).loop("k").body.some(({ name }) => name === "j"));

  const width = (await nestOf(lanes.after)).loop("j").lanes;
  says(lanes, `take ${width} values`);
  assert.equal(lanes.quiz.answer, String(width / 4));

  const { events, grids } = await trace(tile.after, { M: 6, K: 1, N: 8 });
  const operands = events.flatMap(({ accesses }) => accesses).filter(({ grid }) => /^[AB]$/.test(grids[grid].name));
  assert.equal(
    tile.quiz.answer,
    String(new Set(operands.flatMap(({ grid, cells }) => cells.map((at) => `${grid} ${at}`))).size),
  );

  const unrolled = await nestOf(registers.after);
  assert.equal(unrolled.loop("ii").unroll, "full");
  assert.equal(registers.quiz.answer, String((unrolled.loop("ii").extent * unrolled.loop("ji").lanes) / 4));

  const packed = await nestOf(pack.after);
  assert.equal(strip.quiz.answer, bytesText(packed.buffer("Bp").bytes));
  assert.deepEqual(
    packed.loops("io").map(({ extent }) => extent),
    [85, 1],
  );
  assert.equal(pack.quiz.answer, "86");

  const k = (await nestOf(unroll.after)).loops("k").find((loop) => loop.unroll);
  assert.equal(unroll.quiz.answer, `${k.extent / k.unroll} times`);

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
  assert.equal(root.quiz.answer, bytesText((await buffer(root.after)).bytes));
  assert.equal(await recomputed(root.after), 0);

  assert.equal(await buffer(inline.after), undefined);
  assert.equal(inline.quiz.answer, String(14 * 8 + (await recomputed(inline.after))));
  for (const step of [inline, row]) says(step, `${await recomputed(step.after)} `);
  assert.equal(await recomputed(row.after), await recomputed(inline.after));

  for (const step of [slide, strips]) assert.equal(step.quiz.answer, String(await recomputed(step.after)));
  assert.deepEqual(await refusalOf(slide.after.replace("schedule by {", "$& parallel(y)")), ["schedule"]);
  says(strips, `Trace counts ${await recomputed(strips.after.replace("yi, 4", "yi, 6"))}`);
  says(both, `still ${await recomputed(both.after)} values`);

  const tall = { after: both.after.replace("yi, 4", "yi, 32") };
  const rows = [row, slide, strips, both, tall].map(async ({ after }) => (await buffer(after)).shape[0]);
  assert.deepEqual(await Promise.all(rows), [3, 3, 6, Number(both.quiz.answer), 3]);
});

test("the sum lesson's results", async () => {
  const [rounding, lanes, chains, merge, blocks, threaded] = sum;
  const total = async (source) =>
    withKernel(await requestFor(source), (kernel) => {
      kernel.run();
      return kernel.outputs.S.data[0];
    });

  assert.equal(await total(rounding.before), 16);
  assert.equal(rounding.quiz.answer, countText(await total(rounding.after)));
  assert.equal(lanes.quiz.answer, String((await total(lanes.after)) - 2 ** 24));
  says(lanes, countText(await total(lanes.after)));
  assert.equal(chains.quiz.answer, String((await nestOf(chains.after)).buffer("S.lanes").bytes / 16));

  assert.deepEqual([await refusalOf(merge.before), await refusalOf(merge.after)], [[], ["schedule"]]);
  const [promise] = /merge s = [^`]*/.exec(wordsOf(merge));
  const { problems } = await analyze(merge.after.replace("+ x", `+ x\n ${promise}`));
  assert.match(problems.map(({ message, hint }) => `${message} ${hint}`).join(), /gives .* merged with/);

  const [plain, blocked] = [await total(blocks.before), await total(blocks.after)];
  says(blocks, `gives ${countText(plain.toFixed(2))}`);
  assert.ok(Math.abs(plain - 10_000) > 100 * Math.abs(blocked - 10_000));
  const automatic = await nestOf(blocks.before.replace("schedule S {}", ""));
  assert.ok(automatic.blocks[0].directives.some(({ name }) => name === "cache_write"));
  says(blocks, `${(await nestOf(blocks.after)).loop("ko").extent} more additions`);

  assert.ok((await nestOf(threaded.after)).buffer("S.blocks").shape[0] <= 32);
});

test("the bytes lesson's claims", async () => {
  const [narrow, wrap, dot, order, tile, precision] = bytes;
  const bytesOfW = async (source) => bytesText((await nestOf(source)).tensors.find(({ name }) => name === "W").bytes);
  says(narrow, `takes ${await bytesOfW(narrow.before)}`);
  assert.equal(narrow.quiz.answer, await bytesOfW(narrow.after));
  assert.deepEqual(await refusalOf(wrap.after), ["type"]);
  for (const { before, after } of [dot, tile]) {
    const hasDot = async (source) => /dot_i/.test(await moduleText(source));
    assert.deepEqual([await hasDot(before), await hasDot(after)], [false, true]);
  }
  const small = (source) => source.replace("N = 256", "N = 3");
  assert.deepEqual(await outputsOf(small(order.after)), await outputsOf(small(order.before)));
  const percent = async (source) => `${(await outputsOf(source)).error[0].toFixed(1)}%`;
  says(precision, `the error is ${await percent(precision.before)}`);
  assert.equal(precision.quiz.answer, await percent(precision.after));
});

test("the loops lesson's results", async () => {
  const [spread, lanes, shift, newton, state] = loops;
  const warm = async (source) => (await outputsOf(source)).heat.filter(Boolean).length;
  says(spread, `${await warm(spread.before)} cells are warm`);
  assert.equal(spread.quiz.answer, String(await warm(spread.after)));
  assert.deepEqual(await outputsOf(lanes.after), await outputsOf(lanes.before));
  assert.deepEqual(await refusalOf(lanes.after.replace("(i, 16)", "(t, 16)")), ["schedule"]);

  says(shift, `is ${(await outputsOf(shift.before)).Y.at(-1)} now`);
  assert.equal(shift.quiz.answer, String((await outputsOf(shift.after)).Y.at(-1)));

  const { passes, root } = await outputsOf(newton.after);
  assert.equal(newton.quiz.answer, String(passes));
  says(newton, `and ${root[0].toFixed(5)}`);

  const endsOf = async (source) =>
    withKernel(await requestFor(source), (kernel) =>
      [1, 2].map(() => {
        kernel.run();
        return kernel.outputs.smooth.data.at(-1).toFixed(2);
      }),
    );
  assert.deepEqual(await endsOf(state.before), ["0.57", "0.57"]);
  assert.equal(state.quiz.answer, `At ${(await endsOf(state.after))[1]}`);
  assert.equal(state.quiz.answer, `At ${(await endsOf(state.after.replace("N = 8", "N = 16")))[0]}`);
});

test("the gradients lesson's results", async () => {
  const [nudge, ofA, , check, cost, loops] = backward;
  const [before, after] = [(await outputsOf(nudge.before)).loss[0], (await outputsOf(nudge.after)).loss[0]];
  says(nudge, `The loss is ${before}.`);
  says(nudge, `is now ${after}.`);
  assert.equal(nudge.quiz.answer, `By ${after - before}`);
  const { dA, gA } = await outputsOf(`${ofA.after}\noutput gA = grad(sum(dC * C), A)`);
  assert.deepEqual([dA[1], dA], [after - before, gA]);

  const wrongWith = async (dC) => Number((await outputsOf(check.before.replace("dC = C - T", `dC = ${dC}`))).wrong[0]);
  assert.ok((await wrongWith("C - T")) > 0);
  for (const choice of check.quiz.choices) {
    assert.equal((await wrongWith(choice.replaceAll("`", ""))) === 0, choice === check.quiz.answer, choice);
  }
  assert.equal(Math.round((await nestOf(cost.after)).flops / (await nestOf(cost.before)).flops), 3);
  assert.match((await nestOf(loops.after)).text, /vector\(16\) for j .*\n *dB\S*\[.*j\] \+= .*A\[i, k\]/);
});

test("no step of a later lesson counts as made before its change, and each does after it", async () => {
  for (const step of [sum[0], ...bytes, ...loops, ...backward].filter(({ change }) => change)) {
    const isMade = async (text) =>
      (await judge(step, await analyze(text), null, analyze)).isMade || (await givesChangedOutputs(step, text));
    assert.deepEqual([await isMade(step.before), await isMade(step.after)], [false, true], step.title);
  }
});

async function givesChangedOutputs({ before, after }, text) {
  const wanted = await examiner.changedOutputs(before, after);
  return wanted !== null && mismatchOf((await examiner.caseOf(text)).outputs, wanted) === null;
}

const missOf = async (step, source) => (await standingOf(step, source, examiner)).miss;

test("each challenge has hints, starts from a program that runs and misses the goal, and has a solution", async () => {
  assert.ok(challenges.length >= 12);
  for (const step of challenges) {
    assert.ok(step.challenge.hints.length >= 2, step.title);
    assert.deepEqual([await refusalOf(step.before), await refusalOf(step.after)], [[], []], step.title);
    assert.match(await missOf(step, step.before), /should|too many/, step.title);
    assert.equal(await missOf(step, step.after), null, step.title);
  }
});

test("an expression counts however it is written, unless it fits only the case that is shown", async () => {
  const [step] = stepsOf("column-sums");
  const writing = (output) => missOf(step, step.before.replace(/output.*/, output));
  for (const right of ["output S = sum(X, axis=0)", "output S = f32(ones([M]) @ X)\noutput more = X"]) {
    assert.equal(await writing(right), null);
  }
  assert.match(await writing(`output S = [${(await outputsOf(step.after)).S}]`), /but not for other values/);
  assert.match(await writing("output S = X[0] + X[1] + X[2]"), /but not for other sizes, such as M = 4, N = 7/);
  assert.equal(await writing("output S = sum(X, axis=1)"), "`S` has the shape [3], and should have [5].");
  assert.equal(await writing("output T = sum(X, axis=0)"), "There is no output named `S`.");
  assert.match(await writing("output S = sum(X, axis=0) + 0.5"), /is 13.5, and should be 13/);
  assert.match(
    await writing("input Z: f32[N]\noutput S = Z"),
    /does not run on the challenge’s inputs: the input Z is missing/,
  );
  assert.equal(await missOf(step, step.after.replace("M = 3", "M = 50")), null);
});

test("a budget is met only by a written schedule, at the challenge's sizes", async () => {
  const [step] = stepsOf("rows");
  const { counts } = await standingOf(step, step.before, examiner);
  const traced = await trace(step.before, {});
  const { loads, stores, recomputed } = traced.events.at(-1).counts;
  const { misses } = totalsOf(traced);
  assert.deepEqual(counts, { loads, stores, misses, recomputed, bytes: 4 });
  assert.equal(await missOf(step, step.before.replace("M = 32", "M = 2")), "There are too many misses.");
  assert.equal(await missOf(step, `${step.after.replace("M = 32", "M = 2000")} # mine`), null);
  assert.match(await missOf(step, step.before.replace("schedule S {}", "")), /The compiler schedules `S`/);
  assert.match(await missOf(step, step.after.replace("X[i, j]", "X[i, 0]")), /Only the schedule may change/);
  assert.match(await missOf({ ...step, traced: { M: 400, N: 400 } }, step.after), /cannot be counted/);

  const [window] = stepsOf("window");
  assert.equal(await missOf(window, window.after.replace("store_root()", "")), "There are too many recomputed values.");
  const [lanes] = stepsOf("lanes");
  assert.equal(await missOf(lanes, lanes.after.replace("(j, 8)", "(i, 8)")), "There are too many misses.");
  const [pack] = stepsOf("pack");
  assert.equal(await missOf(pack, pack.before.replace("{}", "{ tile(i, j, a, b, c, d, 24, 8) }")), null);
});
