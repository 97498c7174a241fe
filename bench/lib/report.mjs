// The results as Markdown.
import { fastest } from "./race.mjs";
import { geometricMean, median, minBy } from "./statistics.mjs";

/** @import { Results, Row } from "../types.ts" */

/** The workloads with enough arithmetic in them for threads to pay. */
const COMPUTE_BOUND = /^(matmul-.*|linear|bmm|attention|conv|softmax|gelu|chain|nearest)$/;

/** @param {number | undefined} x */
export const figure = (x) => (x === undefined ? "" : x >= 100 ? x.toFixed(0) : x.toPrecision(3));

/** @param {string[]} cells */
const line = (cells) => `| ${cells.join(" | ")} |`;
/** @type {(head: string[], body: string[][]) => string} */
const table = (head, body) => [line(head), line(head.map(() => "---")), ...body.map(line)].join("\n");

/**
 * The rows that share a group, a variant and a thread count, each with its title.
 * @param {Row[]} rows
 */
export function sections(rows) {
  /** @param {Row} row */
  const title = ({ group, variant, threads }) =>
    `${group === "core" ? "Core" : "Added"} workloads, ${variant} sizes, ${threads} thread${threads > 1 ? "s" : ""}`;
  return [...new Set(rows.map(title))].map((text) => ({
    title: text,
    rows: rows.filter((row) => title(row) === text),
  }));
}

/** @param {Row[]} rows */
export function summary(rows) {
  const rated = rows.flatMap(({ name, ratio }) => (ratio ? { name, ratio } : []));
  const worst = minBy(rated, ({ ratio }) => ratio);
  if (!worst) return "";
  const mean = figure(geometricMean(rated.map(({ ratio }) => ratio)));
  const missing = rated.length < rows.length ? ` (${rows.length - rated.length} more have no ratio)` : "";
  return `geometric mean of ${rated.length}: ${mean}${missing}; worst: ${worst.name}, ${figure(worst.ratio)}`;
}

/** @param {{ title: string, rows: Row[] }} section */
function section({ title, rows }) {
  const peers = [...new Set(rows.flatMap(({ spellings }) => spellings.map(({ contender }) => contender)))].slice(1);
  const head = ["workload", "sizes", "Nestling ms", ...peers.map((peer) => `${peer} ms`), "fastest peer", "ratio"];
  const body = rows.map(({ name, sizes, spellings, ours, peer, ratio, gflops, ofCeiling, readyAgainMs }) => [
    name,
    Object.entries(sizes)
      .map((entry) => entry.join(" "))
      .join(", "),
    ours ? figure(ours.medianMs) : "failed",
    ...peers.map((name) => figure(fastest(spellings.filter(({ contender }) => contender === name))?.medianMs)),
    peer ? `${peer.contender}, ${peer.form}` : "",
    ratio ? `**${figure(ratio)}**` : "",
    figure(gflops) + (ofCeiling ? ` (best: ${Math.round(100 * ofCeiling)}% of the ceiling)` : ""),
    ours ? `${figure(ours.readyMs)} / ${figure(readyAgainMs)}` : "",
    figure(ours?.nextRunsMs && ours.firstRunMs / median(ours.nextRunsMs)),
  ]);
  const computeBound = rows.filter(({ name, threads }) => threads > 1 && COMPUTE_BOUND.test(name));
  return [
    `## ${title}`,
    table([...head, "GFLOP/s", "ready ms, first / again", "first run ÷ later"], body),
    summary(rows) && `All rows, ${summary(rows)}.`,
    summary(computeBound) && `Compute-bound rows, ${summary(computeBound)}.`,
  ];
}

/** @param {Row} row */
export function failuresOf({ name, variant, threads, spellings }) {
  return spellings
    .filter(({ failure }) => failure)
    .map(({ contender, form, failure }) => `${name} (${variant}, ${threads}), ${contender}, ${form}: ${failure}`);
}

/** @param {Results} results */
export function markdown({ machine, versions, settings, rows, extras, failures }) {
  const libraries = Object.entries(versions).map((entry) => entry.join(" "));
  const excluded = [...rows.flatMap(failuresOf), ...failures].map((text) => `- ${text.split("\n")[0]}`);
  const blocks = [
    "# Benchmark",
    `${machine}. ${libraries.join(", ")}. Seed ${settings.seed}, ${settings.rounds} rounds.`,
    "Times are medians. A ratio is the fastest peer's time over Nestling's.",
    ...sections(rows).flatMap(section),
    ...Object.entries(extras).flatMap(([name, figures]) => [
      `## ${name[0].toUpperCase()}${name.slice(1)}`,
      table(
        ["measure", "value"],
        Object.entries(figures).map(([label, value]) => [label, figure(value)]),
      ),
    ]),
    ...(excluded.length ? ["## Failed, and left out", excluded.join("\n")] : []),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
