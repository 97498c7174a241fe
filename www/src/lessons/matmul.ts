import { automatic, directives, scheduled } from "./change.ts";
import { lessonOf, type StepPlan } from "./step.ts";

const PROGRAM = `# Matrix multiply
size M = 512, K = 512, N = 512
def t(n) = (arange(n) / 100 - 2) ** 2
input A: f32[M, K] ~ sin(t(M)[:, None] + t(K))
input B: f32[K, N] ~ cos(t(K)[:, None] - t(N))

output C[i, j] = sum[k](A[i, k] * B[k, j])`;

const IN_TRACE = { tab: "Trace", traced: { M: 12, K: 8, N: 16 } } as const;

/** Each adds its directive to the block that the steps before it wrote. */
const DIRECTIVES: (Omit<StepPlan, "before" | "change" | "tab"> & Partial<StepPlan> & { directive: string })[] = [
  {
    title: "Walk along the rows",
    paragraphs: [
      "An empty `schedule` block keeps the plain loops: `i`, `j`, and innermost `k`. Each directive that you add changes the loops, and never what they compute.",
      "Memory holds a matrix row after row, and the processor fetches it in runs of neighbours. Trace plays the loops on small matrices: watch which way the reads of `B` go.",
    ],
    ...IN_TRACE,
    question: "At the full size, as `k` steps by one, how far does `B[k, j]` move in memory?",
    choices: ["4 bytes", "512 bytes", "2,048 bytes"],
    answer: "2,048 bytes",
    directive: "reorder(k, j)",
    explanation:
      "A whole row of 512 values, so each read fetched a run and used one value of it. With `j` innermost, `B` and `C` are both walked 4 bytes at a time.",
  },
  {
    title: "Use the lanes",
    paragraphs: [
      "The loop `j` now does the same thing to neighbours, and no step needs the one before. That is what SIMD is for: one instruction works on a vector of 16 bytes.",
    ],
    ...IN_TRACE,
    question: "The loop will take 8 values of `f32` in a step. How many vectors is that?",
    choices: ["1", "2", "8"],
    answer: "2",
    directive: "vectorize(j, 8)",
    explanation:
      "Four values fit a vector. Each element of `C` has a lane of its own, so its terms are still added in the same order.",
  },
  {
    title: "Cut C into tiles",
    paragraphs: [
      "Every multiply-add still loads from `B`, loads from `C` and stores to `C`. The way out is to use each loaded value several times.",
      "So finish a small tile of `C`, 6 rows by 8 columns, before starting the next.",
    ],
    ...IN_TRACE,
    question: "In one step of `k` a tile takes 48 products. How many different values of `A` and `B` do they need?",
    choices: ["14", "48", "96"],
    answer: "14",
    directive: "tile(i, j, io, jo, ii, ji, 6, 8)",
    explanation:
      "Six of `A` and eight of `B`. But expect no gain yet, or even a loss: `ii` is still a loop, so the sums still go to memory and back.",
  },
  {
    title: "Keep the sums in registers",
    paragraphs: [
      "A register cannot be picked by a variable. Unrolling `ii` writes its six rows out one by one, and then each sum can stay in a register until `k` is done.",
    ],
    question: "How many vector registers do the sums of a 6 by 8 tile fill?",
    choices: ["6", "12", "48"],
    answer: "12",
    directive: "unroll(ii)",
    explanation:
      "Two vectors for each of six rows. On x86 the browser has 16, which leaves room for `A` and `B`. Change the 6 in `tile` to 16, and see what happens when they do not fit.",
  },
  {
    title: "Stay with one strip of B",
    paragraphs: [
      "Tiles that lie side by side read different columns of `B`. Tiles that lie one under another read the same eight. With `jo` outermost, a whole column of tiles comes in a row.",
    ],
    question: "`B` is 1 MiB. How much of it does one column of tiles read?",
    choices: ["32 bytes", "16 KiB", "1 MiB"],
    answer: "16 KiB",
    directive: "reorder(jo, io)",
    explanation:
      "512 rows of 32 bytes. That is little, but the pieces lie 2,048 bytes apart, where they compete for the same few places in the cache. The next step mends that.",
  },
  {
    title: "Pack the strip",
    paragraphs: [
      "`cache_read` copies the strip into a buffer `Bp`, in the order in which the tiles read it. The copy is extra work, so it pays only if it is used often.",
    ],
    question: "How many tiles read one copy of the strip?",
    choices: ["6", "64", "86"],
    answer: "86",
    directive: "cache_read(B, Bp, at=jo)",
    explanation:
      "512 rows make 85 tiles of six, and one of the two that are left. The loop nest shows `Bp`, 16 KiB in one piece, and a loop of its own for the short tile.",
  },
  {
    title: "Spend less on the loop",
    paragraphs: [
      "Each step of `k` also counts, compares and jumps. Unrolling by a factor does that once for several steps.",
    ],
    question: "Unrolled by 8, how often does a tile go round the loop `k`?",
    choices: ["8 times", "64 times", "512 times"],
    answer: "64 times",
    directive: "unroll(k, 8)",
    explanation:
      "512 steps, eight at a time. The gain is a few percent at best, since nearly all that is left is the multiply-adds themselves.",
  },
  {
    title: "Share it among threads",
    paragraphs: ["Threads can share a loop freely if its iterations write different elements and share no buffer."],
    question: "Which loop lets each thread pack its own strips, and write its own part of `C`?",
    choices: ["`jo`", "`io`", "`k`"],
    answer: "`jo`",
    directive: "parallel(jo)",
    explanation:
      "Its 64 strips have nothing in common but `A`, which is only read. With `io` the threads would meet after every strip, and with `k` their sums would need merging.",
  },
];

const blockAfter = (count: number) => ({ C: DIRECTIVES.slice(0, count).map(({ directive }) => directive) });

export const STEPS = lessonOf([
  ...DIRECTIVES.map(
    ({ directive, ...step }, at): StepPlan => ({
      tab: "Output",
      ...step,
      isTimed: true,
      before: scheduled(PROGRAM, blockAfter(at)),
      change: directives({ C: [directive] }),
    }),
  ),
  {
    title: "Race the compiler",
    paragraphs: [
      "Eight directives took you from plain loops to here, and Steps shows what each one gained.",
      "With no block at all, the compiler writes a schedule itself. It has only the directives that you have.",
    ],
    tab: "Output",
    isTimed: true,
    before: scheduled(PROGRAM, blockAfter(DIRECTIVES.length)),
    question: "How will the automatic schedule compare with yours?",
    choices: ["Several times faster", "About the same", "Several times slower"],
    answer: "About the same",
    change: automatic(blockAfter(DIRECTIVES.length)),
    explanation:
      "It too keeps a tile in registers and packs `B`. Expand Steps to read its reason for each directive. “Start from the automatic schedule”, under the loop nest, pastes them for you to change.",
  },
]);
