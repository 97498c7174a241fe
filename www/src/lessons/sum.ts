import { directives, replacing, scheduled } from "./change.ts";
import { lessonOf } from "./step.ts";

const SUM = "output S = sum[k](X[k])";

const ones = (first: string) =>
  scheduled(
    `# One value, and then fifteen ones
size N = 16
input X: f32[N] ~ where(
  arange(N) == 0, ${first}, 1)

${SUM}`,
    { S: [] },
  );

const SHORT = scheduled(
  `# A sum that fits the cache
size N = 4096
input X: f32[N] ~ uniform(0, 1)

${SUM}`,
  { S: ["vectorize(k, 4)"] },
);

const FADING = scheduled(
  `# A sum in which old values fade
size N = 16
input X: f32[N] ~ uniform(0, 10)

reducer fade(x) {
  init s = 0.0
  step s = s / 2 + x
}
output S = fade[k](X[k])`,
  { S: [] },
);

const tenths = (block: string[]) =>
  scheduled(
    `# A hundred thousand tenths
size N = 100_000
input X: f32[N] ~ 0.1

${SUM}`,
    { S: block },
  );

const BLOCKS = ["split(k, ko, ki, 250)", "cache_write(part, at=ko)"];

export const STEPS = lessonOf([
  {
    title: "Every addition rounds",
    paragraphs: [
      "A plain loop adds each value to one running total. Reduction shows that total after every step.",
      "An `f32` keeps 24 bits. From 2²⁴ = 16,777,216 up, it can hold only even numbers.",
    ],
    tab: "Reduction",
    before: ones("1"),
    question: "Make the first value 2²⁴, and leave the fifteen ones. What is the sum?",
    choices: ["16,777,216", "16,777,231", "16,777,232"],
    answer: "16,777,216",
    change: replacing(/(?<=arange\(N\) *== *0, *)[^,\s][^,]*/, "1", "2 ** 24"),
    result: 2 ** 24,
    explanation:
      "16,777,217 lies halfway between two values of `f32`, and rounds back down. That happens fifteen times, so every one is lost.",
  },
  {
    title: "A total for each lane",
    paragraphs: [
      "Each step needs the total from the step before, so one total cannot be vectorized. The compiler keeps four: lane 0 takes `X[0]`, `X[4]`, `X[8]` and `X[12]`, lane 1 their neighbours, and so on. At the end the lanes are merged by halves.",
    ],
    tab: "Reduction",
    before: ones("2 ** 24"),
    question: "With four lanes, how many of the fifteen ones reach the result?",
    choices: ["0", "12", "15"],
    answer: "12",
    change: directives({ S: ["vectorize(k, 4)"] }),
    explanation:
      "Lane 0 still loses its three. The other lanes each count to 4, which is large enough to survive: 16,777,228. The same values in other groups round differently.",
  },
  {
    title: "More lanes than a vector has",
    paragraphs: [
      "One vector holds four totals, and each addition to it must wait a few cycles for the one before. In that time the processor could have started several others.",
    ],
    tab: "Reduction",
    isTimed: true,
    before: SHORT,
    question: "With 16 lanes, how many vector additions can be under way at once?",
    choices: ["1", "4", "16"],
    answer: "4",
    change: directives({ S: ["vectorize(k, 16)"] }, { S: ["vectorize(k, 4)"] }),
    explanation:
      "Sixteen totals are four vectors, and none waits for another. Each total also takes only 256 values instead of 1,024, so it stays smaller and rounds less.",
  },
  {
    title: "Lanes need a merge",
    paragraphs: [
      "Regrouping is allowed only because `sum` says how two partial results are joined. This reducer halves its total before it adds each value, so the order matters, and it has no `merge` line.",
    ],
    tab: "Reduction",
    before: FADING,
    question: "What does `vectorize` do to it?",
    choices: ["The same result, faster", "Another result", "It is refused"],
    answer: "It is refused",
    change: directives({ S: ["vectorize(k, 4)"] }),
    explanation:
      "A schedule may change the rounding, but never the meaning. Add the false promise `merge s = s + other.s` under `step`, and the compiler refuses that too, with a counterexample.",
  },
  {
    title: "Sum in blocks",
    paragraphs: [
      "These tenths should make 10,000, but one running total gives 9,998.56: the larger it grows, the more of each small value it rounds away.",
      "`cache_write` gives each block of 250 a fresh total, and adds that to the whole.",
    ],
    tab: "Reduction",
    before: tenths([]),
    question: "Blocks take 400 more additions. What happens to the error?",
    choices: ["It grows a little", "It stays", "It shrinks"],
    answer: "It shrinks",
    change: directives({ S: BLOCKS }),
    explanation:
      "By more than a hundred times. What counts is not how many additions there are, but how long a chain of them is. The automatic schedule cuts long sums into blocks for this reason.",
  },
  {
    title: "Threads are groups too",
    paragraphs: [
      "`parallel` on a reduction loop makes partial results as well. Threads take the work as they come free, so which of them finishes first changes from run to run.",
    ],
    tab: "Reduction",
    before: tenths(BLOCKS),
    question: "Will the result’s last bits depend on the threads?",
    choices: ["On which finishes first", "On how many there are", "No"],
    answer: "No",
    change: directives({ S: ["parallel(ko)"] }),
    explanation:
      "The loop is cut into at most 32 parts, however many threads there are, and they are merged in order. The new grouping may round differently, but every run gives the same bits. Speed lets you change the threads.",
  },
]);
