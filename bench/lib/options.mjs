// The benchmark's command line.
import { parseArgs } from "node:util";
import { Failure } from "../../scripts/lib/system.mjs";
import { GROUPS, HEAVY, isMeasured, WORKLOADS } from "../workloads/index.mjs";
import { PAIRS } from "../workloads/pairs.mjs";

const ENGINES = ["chromium", "firefox", "node", "node20", "node22", "node24"];
const PEERS = ["ort", "tfjs", "jax", "loop", "c", "litert", "pica", "vips"];
const VARIANTS = ["listed", "odd"];
const EXTRAS = ["ceilings", "scaling", "resizing", "stages", "loading", "keystroke", "lesson", "live"];
/** These download 580 MB, and so are measured only when they are named. */
const MODELS = ["minilm", "exported", "gpt2", "resnet18"];
/** The groups of workloads that each is taken over. The cost model is tuned by its survey, so that has no holdout. */
const SURVEYS = { compiling: GROUPS, unscheduled: GROUPS, model: ["core", "wide"] };

/**
 * The peers and extras that need certain engines.
 * @type {Record<string, string[] | undefined>}
 */
const ONLY_IN = {
  tfjs: ["chromium", "firefox"],
  jax: ["chromium", "firefox"],
  loading: ["chromium"],
  keystroke: ["chromium"],
  live: ["chromium"],
};

/** @type {(peerOrExtra: string, engine: string) => boolean} */
export const runsIn = (peerOrExtra, engine) => ONLY_IN[peerOrExtra]?.includes(engine) ?? true;

const ROWS = [
  ...WORKLOADS,
  ...EXTRAS.map((name) => ({ name, group: "extras" })),
  ...Object.keys(PAIRS).map((name) => ({ name, group: "pairs" })),
  ...Object.keys(SURVEYS).map((name) => ({ name, group: "surveys" })),
  ...MODELS.map((name) => ({ name, group: "models" })),
];

/** @param {string} group */
const listed = (group) => `  ${group}: ${ROWS.flatMap((row) => (row.group === group ? row.name : [])).join(" ")}`;

export const USAGE = `Usage: npm run bench -- [ROW...] [OPTION...]

A row is a name below, the start of some names and a dash ("matmul", "sum"), or a group. By default, all
but the models.
${[...GROUPS, "extras", "pairs", "surveys", "models"].map(listed).join("\n")}
  heavy: ${HEAVY.join(" ")}

  --engine NAME,...    ${ENGINES.join(", ")} (chromium); "node" is the one that runs this
  --sizes listed,odd   the listed sizes, and odd and prime ones near them (both; against C, only listed)
  --threads 1,2        thread counts (1, and 2 for the heavy rows at the listed sizes; against C, only 1)
  --peers NAME,...     whom to run beside Nestling: ${PEERS.join(", ")} (all), or none
  --over ROW,...       the workloads of the surveys (all; for model, core and wide)
  --rounds N           interleaved rounds (7); more take longer, and give steadier figures
  --round-ms N         how long each formulation runs in a round (25)
  --seed N             of the odd sizes and the data (1)
  --quick              listed sizes, one thread and three short rounds, unless other options say more
  --no-build           measure dist/ as it is
  --add                keep the results that are in the folder, except those that are measured again
  --out FOLDER         for results.md, results.json and chart.svg (bench/out)`;

/**
 * @param {string} option
 * @param {string} text
 * @param {string[]} allowed
 */
function choices(option, text, allowed) {
  const unknown = text.split(",").find((word) => !allowed.includes(word));
  if (unknown !== undefined) throw new Failure(`--${option} takes ${allowed.join(", ")}, not "${unknown}".`);
  return text.split(",");
}

/**
 * @param {string} option
 * @param {string} text
 */
function positive(option, text) {
  if (!/^[1-9]\d*$/.test(text)) throw new Failure(`--${option} takes a positive whole number, not "${text}".`);
  return Number(text);
}

/**
 * The names of the rows that some words select. A whole name selects nothing else.
 * @param {string[]} words
 * @param {{ name: string, group: string }[]} rows
 */
function select(words, rows) {
  return words.flatMap((word) => {
    if (word === "heavy") return HEAVY;
    if (rows.some(({ name }) => name === word)) return word;
    const selected = rows.filter(({ name, group }) => group === word || name.startsWith(`${word}-`));
    if (!selected.length) throw new Failure(`There is no row "${word}". See --help.`);
    return selected.map(({ name }) => name);
  });
}

/** @param {string[]} names */
const workloadsNamed = (names) => WORKLOADS.filter(({ name }) => names.includes(name));

/** @param {string[]} args */
function parse(args) {
  const [text, flag] = /** @type {const} */ ([{ type: "string" }, { type: "boolean" }]);
  const strings = { engine: text, sizes: text, threads: text, peers: text, over: text, rounds: text, seed: text };
  const options = { ...strings, "round-ms": text, out: text, add: flag, quick: flag, "no-build": flag, help: flag };
  try {
    return parseArgs({ args, allowPositionals: true, options });
  } catch (error) {
    throw new Failure(`${/** @type {Error} */ (error).message}\nSee --help.`);
  }
}

/** @param {string[]} args */
export function readOptions(args) {
  const { values, positionals } = parse(args);
  const { quick, over } = values;
  const settings = {
    engines: choices("engine", values.engine ?? "chromium", ENGINES),
    variants: choices("sizes", values.sizes ?? (quick ? "listed" : "listed,odd"), VARIANTS),
    threads: (values.threads ?? (quick ? "1" : "1,2")).split(",").map((text) => positive("threads", text)),
    threadsEverywhere: values.threads !== undefined,
    peers: choices("peers", values.peers ?? PEERS.join(","), [...PEERS, "none"]).filter((peer) => peer !== "none"),
    rounds: positive("rounds", values.rounds ?? (quick ? "3" : "7")),
    seed: positive("seed", values.seed ?? "1"),
    roundMs: positive("round-ms", values["round-ms"] ?? (quick ? "15" : "25")),
    warmUpMs: quick ? 80 : 160,
  };
  const chosen = positionals.length
    ? select(positionals, ROWS)
    : ROWS.map(({ name }) => name).filter((name) => !MODELS.includes(name));
  const workloads = workloadsNamed(chosen);

  // What cannot be measured is passed over, unless it is just what was asked for.
  for (const name of [...positionals, ...(values.peers ? settings.peers : [])]) {
    if (settings.engines.some((engine) => runsIn(name, engine))) continue;
    throw new Failure(`"${name}" needs --engine ${ONLY_IN[name]?.join(" or ")}.`);
  }
  const { variants, threads } = settings;
  const isAnyMeasured = workloads.some((workload) =>
    variants.some((variant) => threads.some((count) => isMeasured(workload, variant, count, settings))),
  );
  if (workloads.length && !isAnyMeasured) {
    throw new Failure("The rows that meet C are measured only with --sizes listed and --threads 1.");
  }

  return {
    help: values.help,
    build: !values["no-build"],
    out: values.out,
    add: values.add,
    workloads,
    extras: [...EXTRAS, ...MODELS].filter((name) => chosen.includes(name)),
    pairs: Object.keys(PAIRS).filter((name) => chosen.includes(name)),
    surveys: Object.entries(SURVEYS)
      .filter(([name]) => chosen.includes(name))
      .map(([name, groups]) => ({ name, over: workloadsNamed(select(over?.split(",") ?? groups, WORKLOADS)) })),
    settings,
  };
}
