// The benchmark's command line.
import { parseArgs } from "node:util";
import { Failure } from "../../scripts/lib/system.mjs";
import { WORKLOADS } from "../workloads/index.mjs";

const PEERS = ["ort", "tfjs", "jax", "loop"];
const VARIANTS = ["listed", "odd"];
const EXTRAS = ["ceilings", "scaling", "stages", "loading", "keystroke", "lesson"];

/** @param {string} group */
const namesIn = (group) => WORKLOADS.flatMap((workload) => (workload.group === group ? workload.name : [])).join(" ");

export const USAGE = `Usage: npm run bench -- [ROW...] [OPTION...]

A row is a name below, the start of some names and a dash ("matmul", "sum"), or a group. By default, all.
  core: ${namesIn("core")}
  added: ${namesIn("added")}
  extras: ${EXTRAS.join(" ")}

  --sizes listed,odd   the listed sizes, and odd and prime ones near them (both)
  --threads 1,2        thread counts (both)
  --peers ${PEERS.join(",")}   whom to run beside Nestling (all), or none
  --rounds N           interleaved rounds (7)
  --seed N             of the odd sizes and the data (1)
  --quick              listed sizes, one thread and three short rounds, unless other options say more
  --no-build           measure dist/ as it is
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

function parse() {
  const [text, flag] = /** @type {const} */ ([{ type: "string" }, { type: "boolean" }]);
  const strings = { sizes: text, threads: text, peers: text, rounds: text, seed: text, out: text };
  try {
    return parseArgs({ allowPositionals: true, options: { ...strings, quick: flag, "no-build": flag, help: flag } });
  } catch (error) {
    throw new Failure(`${/** @type {Error} */ (error).message}\nSee --help.`);
  }
}

export function readOptions() {
  const { values, positionals } = parse();
  const rows = [...WORKLOADS, ...EXTRAS.map((name) => ({ name, group: "extras" }))];
  /** @type {(word: string, row: { name: string, group: string }) => boolean} */
  const selects = (word, { name, group }) => word === group || `${name}-`.startsWith(`${word}-`);
  const unknown = positionals.find((word) => !rows.some((row) => selects(word, row)));
  if (unknown) throw new Failure(`There is no row "${unknown}". See --help.`);
  /** @param {{ name: string, group: string }} row */
  const isChosen = (row) => !positionals.length || positionals.some((word) => selects(word, row));
  const { quick } = values;
  return {
    help: values.help,
    build: !values["no-build"],
    out: values.out,
    workloads: WORKLOADS.filter(isChosen),
    extras: EXTRAS.filter((name) => isChosen({ name, group: "extras" })),
    settings: {
      variants: choices("sizes", values.sizes ?? (quick ? "listed" : "listed,odd"), VARIANTS),
      threads: (values.threads ?? (quick ? "1" : "1,2")).split(",").map((text) => positive("threads", text)),
      peers: choices("peers", values.peers ?? PEERS.join(","), [...PEERS, "none"]).filter((peer) => peer !== "none"),
      rounds: positive("rounds", values.rounds ?? (quick ? "3" : "7")),
      seed: positive("seed", values.seed ?? "1"),
      roundMs: quick ? 20 : 40,
      warmUpMs: quick ? 80 : 160,
    },
  };
}
