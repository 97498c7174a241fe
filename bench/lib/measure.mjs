// Takes the chosen measurements in order, and writes what it has after each.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { root, say } from "../../scripts/lib/system.mjs";
import { isMeasured, sizesOf, sourceOf, WORKLOADS } from "../workloads/index.mjs";
import { PAIRS } from "../workloads/pairs.mjs";
import { chart } from "./chart.mjs";
import { compileC, ZIG_VERSION } from "./clang.mjs";
import { EXTRAS, measurePair } from "./extras.mjs";
import { runsIn } from "./options.mjs";
import { measureRow } from "./race.mjs";
import { details, failuresOf, figure, markdown } from "./report.mjs";
import { SURVEYS } from "./surveys.mjs";
import { openEngine } from "./tabs.mjs";
import { writeVendorFiles } from "./vendor.mjs";

/** @import { Engine, Figures, Finding, Results, Row, Tab } from "../types.ts" */
/** @typedef {ReturnType<typeof import("./options.mjs").readOptions>} Options */

function peerVersions() {
  const { dependencies } = JSON.parse(readFileSync(join(root, "bench/package.json"), "utf8"));
  const names = [
    "onnxruntime-web",
    "@tensorflow/tfjs-backend-wasm",
    "@jax-js/jax",
    "@litertjs/core",
    "pica",
    "wasm-vips",
  ];
  return { ...Object.fromEntries(names.map((name) => [name, dependencies[name]])), "clang of Zig": ZIG_VERSION };
}

/**
 * @param {string} folder
 * @param {Results} results
 */
function write(folder, results) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "results.json"), `${JSON.stringify(results, null, 1)}\n`);
  writeFileSync(join(folder, "results.md"), `${markdown(results)}\n${details(results)}`);
  writeFileSync(join(folder, "chart.svg"), chart(results.rows));
}

/**
 * Puts an item in the place of the one that has the same `keys`, or else at the end.
 * @template Item
 * @param {Item[]} items
 * @param {Item} item
 * @param {(keyof Item)[]} keys
 */
function record(items, item, keys) {
  const place = items.findIndex((other) => keys.every((key) => other[key] === item[key]));
  items[place < 0 ? items.length : place] = item;
}

/**
 * @param {string} label
 * @param {Finding} finding
 */
function announceFinding(label, { workload, figures }) {
  const listed = Object.entries(figures).map(([name, value]) => `${name} ${figure(value)}`);
  console.error(`${label} of ${workload}: ${listed.join("; ")}`);
}

/** @param {Row} row */
function announce(row) {
  const { name, variant, threads, ours, peer, ratio, bestRatio } = row;
  const against = peer ? `, ${peer.contender} (${peer.form}) ${figure(peer.medianMs)} ms` : "";
  const ratios = ratio ? `: ${figure(ratio)}×, and ${figure(bestRatio)}× by the best samples` : "";
  const outcome = `${ours ? `${figure(ours.medianMs)} ms` : "failed"}${against}${ratios}`;
  console.error([`${name} (${variant}, ${threads}): ${outcome}`, ...failuresOf(row)].join("\n  "));
}

/**
 * The compiler is wasm too, and is optimized as it runs. Other sizes keep the measured modules new to the tab.
 * @param {Tab} tab
 * @param {number} seed
 */
async function warmCompiler(tab, seed) {
  for (const workload of WORKLOADS.filter(({ group }) => group === "core")) {
    // A program that does not compile is reported by its own row.
    await tab.call("timeCompiles", sourceOf(workload), sizesOf(workload, "odd", -seed), 1).catch(() => {});
  }
}

/**
 * Adds one engine's measurements to `results`. A failed row does not stop the others.
 * @param {Engine} engine
 * @param {Options} options
 * @param {Results} results
 * @param {() => void} save
 */
async function measureIn(engine, { workloads, extras, pairs, surveys, settings }, results, save) {
  /** @type {(label: string, step: () => Promise<void>) => Promise<void>} */
  const attempt = async (label, step) => {
    try {
      await step();
    } catch (error) {
      results.failures.push(`${label} in ${engine.title}: ${error instanceof Error ? error.message : error}`);
      console.error(results.failures.at(-1));
      await engine.closeTabs();
    }
    save();
  };
  /** @type {(name: string, figures: Figures, findings?: Finding[]) => void} */
  const recordExtra = (name, figures, findings) =>
    record(results.extras, { name, engine: engine.title, figures, findings }, ["engine", "name"]);

  for (const threads of settings.threads) {
    const rows = settings.variants.flatMap((variant) =>
      workloads
        .filter((workload) => isMeasured(workload, variant, threads, settings))
        .map((workload) => ({ workload, variant })),
    );
    if (rows.length) await warmCompiler(await engine.tab("nestling", threads), settings.seed);
    for (const { workload, variant } of rows) {
      await attempt(`${workload.name} (${variant}, ${threads})`, async () => {
        const row = await measureRow(engine, workload, variant, threads, settings);
        record(results.rows, row, ["engine", "name", "variant", "threads"]);
        announce(row);
      });
    }
    await engine.closeTabs();
  }

  for (const name of extras.filter((name) => runsIn(name, engine.name))) {
    await attempt(name, async () => {
      recordExtra(name, await EXTRAS[name](engine, settings));
    });
    await engine.closeTabs();
  }

  for (const name of pairs) {
    /** @type {Finding[]} */
    const findings = [];
    for (const pair of PAIRS[name]) {
      const workload = pair.join(" against ");
      await attempt(workload, async () => {
        findings.push({ workload, figures: await measurePair(engine, pair, settings) });
        announceFinding(name, findings[findings.length - 1]);
        recordExtra(name, {}, findings);
      });
    }
    await engine.closeTabs();
  }

  for (const { name, over } of surveys) {
    /** @type {Finding[]} */
    const findings = [];
    if (name === "compiling") await warmCompiler(await engine.tab("nestling", 1), settings.seed);
    for (const workload of over) {
      await attempt(`${name} of ${workload.name}`, async () => {
        findings.push({ workload: workload.name, ...(await SURVEYS[name].measure(engine, workload, settings)) });
        announceFinding(name, findings[findings.length - 1]);
        recordExtra(name, SURVEYS[name].summarize(findings), findings);
      });
    }
    await engine.closeTabs();
  }
}

/**
 * Gives the results.
 * @param {Options} options
 * @param {string} folder
 */
export async function measure(options, folder) {
  const { workloads, surveys, settings } = options;
  const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
  /** @type {Results} */
  const results = { machine, versions: peerVersions(), settings, rows: [], extras: [], failures: [] };
  const earlier = join(folder, "results.json");
  if (options.add && existsSync(earlier)) {
    const { rows, extras } = JSON.parse(readFileSync(earlier, "utf8"));
    Object.assign(results, { rows, extras });
  }
  await writeVendorFiles();
  // C is a peer, and also the reference that the surveys check their kernels against.
  const checked = [...workloads, ...surveys.flatMap(({ name, over }) => (name === "compiling" ? [] : over))];
  const inC = [...new Set(checked)].filter(({ peers }) => peers.includes("c"));
  for (const name of settings.engines) {
    const engine = await openEngine(name);
    try {
      say(`Measuring in ${engine.title}`);
      await compileC(inC, engine.hasRelaxedSimd);
      await measureIn(engine, options, results, () => write(folder, results));
    } finally {
      await engine.close();
    }
  }
  return results;
}
