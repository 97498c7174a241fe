import { directives, scheduled, sizes } from "./change.ts";
import { lessonOf } from "./step.ts";

const program = (sizeList: string) => `# Blur, across and then down
size ${sizeList}
def t(n) = (arange(n) * 8 / n - 4) ** 2
input I: f32[H, W] ~ sin(t(H)[:, None] + t(W))
bx[y, x < W - 2] = (
  I[y, x] + I[y, x+1] + I[y, x+2]) / 3
output by[y < H - 2, x] = (
  bx[y, x] + bx[y+1, x] + bx[y+2, x]) / 3`;

const LANES = "vectorize(x, 4)";
const STRIPS = ["split(y, yo, yi, 4)", "parallel(yo)"];
const blur = (by: string[], bx: string[], sizeList = "H = 544, W = 964") =>
  scheduled(program(sizeList), { by: [LANES, ...by], bx: [LANES, ...bx] });

const IN_TRACE = { tab: "Trace", isTimed: true, traced: { H: 14, W: 10 } } as const;

export const STEPS = lessonOf([
  {
    title: "Store it whole",
    paragraphs: [
      "This blur has two stages. `bx` averages three neighbours in a row, and `by` averages three rows of `bx`.",
      "`compute_root` finishes all of `bx` before `by` starts. No value is computed twice, but all must be stored: the loop nest shows a buffer of 510 KiB.",
    ],
    tab: "Output",
    before: blur([], ["compute_root()"], "H = 272, W = 482"),
    question: "Double the picture’s height and width. How large is the buffer then?",
    choices: ["510 KiB", "1 MiB", "2 MiB"],
    answer: "2 MiB",
    change: sizes({ H: 272, W: 482 }, { H: 544, W: 964 }),
    explanation:
      "It grows with the picture. Once it outgrows the cache, the first rows of `bx` have gone out to memory by the time that `by` wants them.",
  },
  {
    title: "Store nothing",
    paragraphs: [
      "Trace runs the same loops on a small picture, where `bx` has 14 × 8 = 112 values and `by` has 12 × 8 = 96.",
      "`inline`, in place of `compute_root`, is the other extreme: `bx` has no buffer, and is worked out wherever `by` reads it.",
    ],
    ...IN_TRACE,
    before: blur([], ["compute_root()"]),
    question: "Inlined, how many values of `bx` are worked out in all?",
    choices: ["96", "112", "288"],
    answer: "288",
    change: directives({ bx: ["inline()"] }, { bx: ["compute_root()"] }),
    explanation:
      "Three for each value of `by`, so Trace counts 176 recomputed by the end. For a stage this cheap that can still beat a trip to memory.",
  },
  {
    title: "Make it just in time",
    paragraphs: [
      "Between the extremes lies `compute_at`, which takes the place of `inline`. It names a loop of the consumer, and in each iteration computes only what that iteration reads.",
      "One row of `by` reads three rows of `bx`, so the buffer shrinks to three rows.",
    ],
    ...IN_TRACE,
    before: blur([], ["inline()"]),
    question: "How does the work on `bx` compare with inlining?",
    choices: ["A third of it", "The same", "Three times it"],
    answer: "The same",
    change: directives({ bx: ["compute_at(by, y)"] }, { bx: ["inline()"] }),
    explanation:
      "Each row of `by` starts afresh and computes its three rows: 288 values again, 176 of them recomputed. Play it, and see the hatched rows.",
  },
  {
    title: "Slide a window",
    paragraphs: [
      "Where a stage is stored can differ from where it is computed. `store_root` keeps the buffer outside all loops, so what one row of `by` needed is still there for the next.",
    ],
    ...IN_TRACE,
    before: blur([], ["compute_at(by, y)"]),
    question: "How many values are recomputed now?",
    choices: ["0", "32", "176"],
    answer: "0",
    change: directives({ bx: ["store_root()"] }),
    explanation:
      "Each row of `by` adds one new row of `bx`, over the oldest. That is the least work, in a ring of only three rows. The price: rows must come in order, and `parallel(y)` would be refused.",
  },
  {
    title: "Work in strips",
    paragraphs: [
      "Threads need pieces that share nothing. Split `y` into strips of four rows, and compute `bx` afresh for each strip: six rows for four. Threads cannot share one window, so `store_root` goes.",
    ],
    ...IN_TRACE,
    before: blur([], ["compute_at(by, y)", "store_root()"]),
    question: "The small picture has three strips, 8 values wide. How many values are recomputed?",
    choices: ["16", "32", "48"],
    answer: "32",
    change: directives({ by: STRIPS, bx: ["compute_at(by, yo)"] }, { bx: ["compute_at(by, y)", "store_root()"] }),
    explanation:
      "Two rows at each of the two places where strips meet. Taller strips recompute less and store more: change the 4 in `split` to 6, and Trace counts 16.",
  },
  {
    title: "A window in each strip",
    paragraphs: [
      "The two ideas combine. `store_at` gives each strip a buffer of its own, and `compute_at` moves in to the strip’s rows, so that the window slides within it.",
    ],
    ...IN_TRACE,
    before: blur(STRIPS, ["compute_at(by, yo)"]),
    question: "How many rows of `bx` does a thread store now?",
    choices: ["3", "6", "14"],
    answer: "3",
    change: directives({ bx: ["compute_at(by, yi)", "store_at(by, yo)"] }, { bx: ["compute_at(by, yo)"] }),
    explanation:
      "Three, however tall the strips are, and still 32 values are recomputed. Memory, work and threads: a schedule trades one for another. Tall strips now cost no memory, so change the 4 in `split` to 32.",
  },
]);
