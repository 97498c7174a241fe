// npm test [-- [--dev] PART...]: every check but the long ones, or the parts named. With --dev they use the quick build.
import { parseArgs } from "node:util";
import { ensureBrowsers } from "./lib/browser.mjs";
import { build } from "./lib/build.mjs";
import { restoreCrates, saveCrates } from "./lib/crate-cache.mjs";
import { PARTS } from "./lib/parts.mjs";
import { ensurePackages, ensureRust } from "./lib/setup.mjs";
import { runSideBySide } from "./lib/side-by-side.mjs";
import { Failure, main } from "./lib/system.mjs";

await main(async () => {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { dev: { type: "boolean" } } });
  const known = Object.keys(PARTS);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) throw new Failure(`there is no part "${unknown}". The parts are: ${known.join(", ")}`);
  const names = known.filter((name) => (positionals.length > 0 ? positionals.includes(name) : !PARTS[name].onRequest));
  const isWhole = positionals.length === 0 && !values.dev;

  const start = performance.now();
  await ensurePackages();
  await ensureRust();
  restoreCrates();
  if (names.length === 1) {
    const { needs, browsers = [], check } = PARTS[names[0]];
    await ensureBrowsers(browsers);
    if (needs) await build({ ...values, site: needs === "site" });
    return check();
  }

  // A whole run is mostly that of a fresh clone, where incremental compilation only costs time.
  if (isWhole) process.env.CARGO_INCREMENTAL ??= "0";
  const results = await runSideBySide(names, values.dev ? ["--dev"] : []);
  if (isWhole) await saveCrates();
  for (const { name, passed, seconds } of results) {
    console.log(`${passed ? "ok    " : "FAILED"} ${name.padEnd(8)} ${seconds.toFixed(1).padStart(6)} s`);
  }
  console.log(`in all ${((performance.now() - start) / 1000).toFixed(1).padStart(15)} s`);
  const failed = results.filter(({ passed }) => !passed).map(({ name }) => name);
  if (failed.length > 0) throw new Failure(`these parts failed: ${failed.join(", ")}`);
});
