// The `load` of an exported kernel.
//
// This folder, with what it imports, is all the code that an exported kernel ships, so every line is a download. It
// must also work in an AudioWorklet, which has no `URL`, `fetch`, `atob`, `TextDecoder`, `performance` or timers.
import { NestlingError } from "../base/error.ts";
import { expectKeys } from "../base/expect.ts";
import { show } from "../base/show.ts";
import type { Options, Sizes } from "../base/types.ts";
import { toWarning } from "../compiler/report.ts";
import { watchedInputs } from "../program/fixed.ts";
import { fewerThreads } from "../runtime/fewer-threads.ts";
import { readThreads } from "../runtime/options.ts";
import type { Manifest } from "./manifest.ts";
import { fetchCode, type Instantiated, instantiate, isA, type ModuleSource } from "./module.ts";
import type { startThreads } from "./threads.ts";

interface LoadOptions extends Pick<Options, "sizes" | "threads"> {
  wasm?: ModuleSource | undefined;
}

function expectSizes(fixed: Sizes, given: Sizes = {}): void {
  expectKeys(given, Object.keys(fixed), "size");
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined || value === fixed[name]) continue;
    throw new NestlingError("shape", `the size ${name} is fixed at ${fixed[name]}, and cannot be ${show(value)}`);
  }
}

/** The functions use no `this`, so that a caller can take them apart from the kernel. */
function membersOf({ ports }: Manifest, { instance, tensors }: Instantiated) {
  const withRole = (role: "input" | "output" | "state" | "flag") =>
    ports.flatMap((port, i) => (port[role] ? [[port.name, tensors[i]] as const] : []));
  const preparation = { isCurrent: false };
  function prepare() {
    preparation.isCurrent = false;
    instance.call("prepare");
    preparation.isCurrent = true;
  }
  function run() {
    if (!preparation.isCurrent) prepare();
    instance.call("run");
  }
  const inputs = watchedInputs(withRole("input"), ports, preparation);
  const [outputs, state] = [withRole("output"), withRole("state")].map((named) =>
    Object.freeze(Object.fromEntries(named)),
  );
  const flags = withRole("flag");
  function reset() {
    for (const [, { data }] of flags) data[0] = 0;
  }
  return { inputs, outputs, state, run, prepare, reset };
}

/** `start` is left out for a kernel that can use only one thread, and so is its code. */
export async function loadKernel(manifest: Manifest, given?: LoadOptions | ModuleSource, start?: typeof startThreads) {
  const options = (isA("Object", given) ? given : { wasm: given }) as LoadOptions;
  expectKeys(options, ["wasm", "sizes", "threads"], "option");
  expectSizes(manifest.sizes, options.sizes);
  const wanted = readThreads(options.threads);
  const code = await fetchCode(manifest, options.wasm);

  const possible = Math.min(wanted, manifest.maxThreads);
  const attempt = start && possible > 1 ? await start(manifest, code, possible) : manifest.whyNoMore;
  const [started, threads, cause] =
    "reason" in attempt
      ? [await instantiate(manifest, code, false), 1, attempt]
      : [attempt, possible, manifest.whyNoMore];
  const warnings = threads < wanted ? [toWarning(fewerThreads(threads, wanted, cause))] : [];
  return { ...membersOf(manifest, started), sizes: Object.freeze(manifest.sizes), threads, warnings };
}
