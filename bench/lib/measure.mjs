// Takes the chosen measurements in order, and writes what it has after each.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { root } from "../../scripts/lib/system.mjs";
import { sizesOf, sourceOf, WORKLOADS } from "../workloads/index.mjs";
import { chart } from "./chart.mjs";
import { EXTRAS } from "./extras.mjs";
import { measureRow } from "./race.mjs";
import { failuresOf, figure, markdown } from "./report.mjs";
import { openBrowser } from "./tabs.mjs";

/** @import { Results, Row, Settings, Tab, Workload } from "../types.ts" */

function peerVersions() {
  const { dependencies } = JSON.parse(readFileSync(join(root, "bench/package.json"), "utf8"));
  const names = ["onnxruntime-web", "@tensorflow/tfjs-backend-wasm", "@jax-js/jax"];
  return Object.fromEntries(names.map((name) => [name, dependencies[name]]));
}

/**
 * @param {string} folder
 * @param {Results} results
 */
function write(folder, results) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "results.json"), `${JSON.stringify(results, null, 1)}\n`);
  writeFileSync(join(folder, "results.md"), markdown(results));
  writeFileSync(join(folder, "chart.svg"), chart(results.rows));
}

/** @param {Row} row */
function announce(row) {
  const { name, variant, threads, ours, peer, ratio } = row;
  const against = peer ? `, ${peer.contender} (${peer.form}) ${figure(peer.medianMs)} ms` : "";
  const outcome = `${ours ? `${figure(ours.medianMs)} ms` : "failed"}${against}${ratio ? `: ${figure(ratio)}×` : ""}`;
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
 * Gives the results. A failed row does not stop the others.
 * @param {{ workloads: Workload[], extras: string[], settings: Settings }} options
 * @param {string} folder
 */
export async function measure({ workloads, extras, settings }, folder) {
  const browser = await openBrowser();
  const machine = `Chromium ${browser.version} on ${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
  /** @type {Results} */
  const results = { machine, versions: peerVersions(), settings, rows: [], extras: {}, failures: [] };
  /** @type {(label: string, step: () => Promise<void>) => Promise<void>} */
  const attempt = async (label, step) => {
    try {
      await step();
    } catch (error) {
      results.failures.push(`${label}: ${error instanceof Error ? error.message : error}`);
      console.error(results.failures.at(-1));
      await browser.closeTabs();
    }
    write(folder, results);
  };
  try {
    for (const threads of workloads.length ? settings.threads : []) {
      await warmCompiler(await browser.tab("nestling", threads), settings.seed);
      for (const variant of settings.variants) {
        for (const workload of workloads) {
          await attempt(`${workload.name} (${variant}, ${threads})`, async () => {
            const row = await measureRow(browser, workload, variant, threads, settings);
            results.rows.push(row);
            announce(row);
          });
        }
      }
      await browser.closeTabs();
    }
    for (const name of extras) {
      await attempt(name, async () => {
        results.extras[name] = await EXTRAS[name](browser, settings);
      });
      await browser.closeTabs();
    }
  } finally {
    await browser.close();
  }
  return results;
}
