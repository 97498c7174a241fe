// npm run bench -- --help
import { join, resolve } from "node:path";
import { build } from "../scripts/lib/build.mjs";
import { ensurePackages } from "../scripts/lib/setup.mjs";
import { Failure, main, root, say } from "../scripts/lib/system.mjs";
import { readOptions, USAGE } from "./lib/options.mjs";

await main(async () => {
  const options = readOptions(process.argv.slice(2));
  if (options.help) return console.log(USAGE);
  await ensurePackages();
  await ensurePackages(join(root, "bench"));
  if (options.build) await build({ site: ["keystroke", "live"].some((extra) => options.extras.includes(extra)) });

  // These need the packages that were just installed.
  const { measure } = await import("./lib/measure.mjs");
  const { markdown } = await import("./lib/report.mjs");
  const folder = options.out ? resolve(process.env.INIT_CWD ?? ".", options.out) : join(root, "bench/out");
  const results = await measure(options, folder);
  console.log(markdown(results));
  say(`Wrote results.md, results.json and chart.svg in ${folder}`);
  if (results.failures.length || results.rows.some(({ ours }) => !ours)) throw new Failure("Some rows failed.");
});
