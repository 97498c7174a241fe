// The results as Markdown.
import { HEAVY } from "../workloads/index.mjs";
import { fastest } from "./race.mjs";
import { geometricMean, median, minBy } from "./statistics.mjs";

/** @import { ExtraResult, Results, Row } from "../types.ts" */

/** @param {number | undefined} x */
export const figure = (x) => (x === undefined ? "" : x >= 100 ? x.toFixed(0) : x.toPrecision(3));

/** @param {string[]} cells */
const line = (cells) => `| ${cells.join(" | ")} |`;
/** @type {(head: string[], body: string[][]) => string} */
const table = (head, body) => [line(head), line(head.map(() => "---")), ...body.map(line)].join("\n");

/** @param {Record<string, unknown>} values */
const listed = (values) =>
  Object.entries(values)
    .map((entry) => entry.join(" "))
    .join(", ");
/** @type {<T>(items: T[]) => T[]} */
const distinct = (items) => [...new Set(items)];
/** @param {string[]} blocks */
const paragraphs = (blocks) => `${blocks.filter(Boolean).join("\n\n")}\n`;

/** @param {string} word */
const capitalized = (word) => word[0].toUpperCase() + word.slice(1);

/**
 * The rows that share an engine, a group, a variant and a thread count, each with its title.
 * @param {Row[]} rows
 */
export function sections(rows) {
  /** @param {Row} row */
  const title = ({ engine, group, variant, threads }) =>
    `${capitalized(group)}, ${variant} sizes, ${threads} thread${threads > 1 ? "s" : ""}, ${engine.split(".")[0]}`;
  return distinct(rows.map(title)).map((text) => ({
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
  const peers = distinct(rows.flatMap(({ spellings }) => spellings.map(({ contender }) => contender))).slice(1);
  const head = ["workload", "sizes", "Nestling ms", ...peers.map((peer) => `${peer} ms`), "fastest peer", "ratio"];
  const body = rows.map(({ name, sizes, spellings, ours, peer, ratio, gflops, ofCeiling }) => [
    name,
    listed(sizes),
    ours ? figure(ours.medianMs) : "failed",
    ...peers.map((name) => figure(fastest(spellings.filter(({ contender }) => contender === name))?.medianMs)),
    peer ? `${peer.contender}, ${peer.form}` : "",
    ratio ? `**${figure(ratio)}**` : "",
    figure(gflops) + (ofCeiling ? ` (best: ${Math.round(100 * ofCeiling)}% of the ceiling)` : ""),
    figure(ours?.readyMs),
    figure(ours?.nextRunsMs && ours.firstRunMs / median(ours.nextRunsMs)),
  ]);
  const heavy = rows.filter(({ name, threads }) => threads > 1 && HEAVY.includes(name));
  const byBest = rows.map((row) => ({ ...row, ratio: row.bestRatio }));
  return [
    `## ${title}`,
    table([...head, "GFLOP/s", "ready ms", "first run ÷ later"], body),
    summary(rows) && `All rows, ${summary(rows)}.`,
    summary(heavy) && `Heavy rows, ${summary(heavy)}.`,
    summary(byBest) && `All rows by their best samples, ${summary(byBest)}.`,
  ];
}

/**
 * One group's table, as the manual shows it. The first way in which the group was measured has the main columns, and
 * each other way adds a column of ratios, which is headed by what differs.
 * @param {Row[]} rows
 */
function overview(rows) {
  const [main, ...others] = sections(rows);
  /** @param {Row} row */
  const conditions = ({ engine, variant, threads }) => [
    `in ${engine.split(".")[0]}`,
    `at ${variant} sizes`,
    `on ${threads} thread${threads > 1 ? "s" : ""}`,
  ];
  const usual = conditions(main.rows[0]);
  const heads = others.map(({ rows }) => conditions(rows[0]).filter((condition) => !usual.includes(condition)));
  const columns = [main, ...others].map(({ rows }) => rows);
  const body = distinct(rows.map(({ name }) => name)).map((name) => {
    const found = columns.map((column) => column.find((row) => row.name === name));
    const { sizes = {}, ours, peer } = found[0] ?? {};
    const ratios = found.map((row) => (row && !row.ours ? "failed" : figure(row?.ratio)));
    return [name, listed(sizes), figure(ours?.medianMs), peer ? `${peer.contender}, ${peer.form}` : "", ...ratios];
  });
  /** @type {(label: string, total: (ratios: number[]) => number) => string[]} */
  const footer = (label, total) => {
    const ratios = columns.map((column) => column.flatMap(({ ratio }) => ratio ?? []));
    return [`**${label}**`, "", "", "", ...ratios.map((all) => (all.length ? `**${figure(total(all))}**` : ""))];
  };
  return [
    `## ${main.title}`,
    table(
      ["workload", "sizes", "Nestling ms", "fastest peer", "ratio", ...heads.map((words) => words.join(", "))],
      [...body, footer("geometric mean", geometricMean), footer("worst", (ratios) => Math.min(...ratios))],
    ),
  ];
}

/** @param {ExtraResult} extra */
function extraSection({ name, engine, figures, findings = [] }) {
  const labels = distinct(findings.flatMap(({ figures }) => Object.keys(figures)));
  const byWorkload = findings.map(({ workload, figures }) => [workload, ...labels.map((key) => figure(figures[key]))]);
  const totals = Object.entries(figures).map(([label, value]) => [label, figure(value)]);
  return [
    `## ${capitalized(name)}, ${engine.split(".")[0]}`,
    findings.length ? table(["workload", ...labels], byWorkload) : "",
    totals.length ? table(["measure", "value"], totals) : "",
  ];
}

/** @param {Row} row */
export function failuresOf({ engine, name, variant, threads, spellings }) {
  const row = `${name} (${variant}, ${threads}) in ${engine}`;
  return spellings
    .filter(({ failure }) => failure)
    .map(({ contender, form, failure }) => `${row}, ${contender}, ${form}: ${failure}`);
}

/**
 * The tables that the manual shows.
 * @param {Results} results
 */
export function markdown({ machine, versions, settings, rows, extras, failures }) {
  const excluded = [...rows.flatMap(failuresOf), ...failures].map((text) => `- ${text.split("\n")[0]}`);
  return paragraphs([
    "# Benchmark",
    `${machine}. ${listed(versions)}. Seed ${settings.seed}, ${settings.rounds} rounds.`,
    "Times are medians. A ratio is the fastest peer's time over Nestling's.",
    ...distinct(rows.map(({ group }) => group)).flatMap((name) => overview(rows.filter(({ group }) => group === name))),
    ...extras.flatMap(extraSection),
    ...(excluded.length ? ["## Failed, and left out", excluded.join("\n")] : []),
  ]);
}

/**
 * Each way in which a group was measured, with every peer's time.
 * @param {Results} results
 */
export const details = ({ rows }) => (rows.length ? paragraphs(["# Details", ...sections(rows).flatMap(section)]) : "");
