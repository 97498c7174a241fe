// The `load` of an exported kernel.
//
// This folder, with what it imports, is all the code that an exported kernel ships, so every line is a download. It
// must also work in an AudioWorklet, which has no `URL`, `fetch`, `atob`, `TextDecoder`, `performance` or timers.
import { expectKeys } from "../base/expect.ts";
import type { Options, Sizes, Tensor } from "../base/types.ts";
import { toWarning } from "../compiler/report.ts";
import { Preparation } from "../program/fixed.ts";
import { fewerThreads } from "../runtime/fewer-threads.ts";
import { readThreads } from "../runtime/options.ts";
import { nextValues, type resizeInPlace } from "../runtime/resize.ts";
import type { Manifest } from "./manifest.ts";
import { fetchCode, type Instantiated, instantiate, isA, type ModuleSource } from "./module.ts";
import type { startThreads } from "./threads.ts";

interface LoadOptions extends Pick<Options, "sizes" | "threads"> {
  wasm?: ModuleSource | undefined;
}

/** What only some kernels need. The others are not given it, and so do not ship its code. */
export interface Parts {
  resizeInPlace?: typeof resizeInPlace;
  startThreads?: typeof startThreads;
}

/** The functions use no `this`, so that a caller can take them apart from the kernel. */
function kernelOf(manifest: Manifest, { instance, memory }: Instantiated, parts: Parts, given: Sizes = {}) {
  const { ports, openSizes } = manifest;
  const preparation = new Preparation(manifest.freeze);
  const prepare = () => preparation.perform(() => instance.call("prepare"));
  function run() {
    if (!preparation.isCurrent) prepare();
    instance.call("run");
  }
  let flags: (readonly [string, Tensor])[];
  function reset() {
    for (const [, { data }] of flags) data[0] = 0;
  }
  function layOut(values: number[]) {
    parts.resizeInPlace?.(instance, memory, manifest, values);
    const places = instance.buffers(ports);
    const tensors = ports.map(({ dtype, array }, i) => {
      const { address, shape } = places[i];
      const length = shape.reduce((product, extent) => product * extent, 1);
      return Object.freeze({ dtype, shape, data: new array(memory.buffer, address, length) }) as Tensor;
    });
    const withRole = (role: "input" | "output" | "state" | "flag") =>
      ports.flatMap((port, i) => (port[role] ? [[port.name, tensors[i]] as const] : []));
    flags = withRole("flag");
    return {
      inputs: preparation.watch(withRole("input"), ports),
      outputs: Object.freeze(Object.fromEntries(withRole("output"))),
      state: Object.freeze(Object.fromEntries(withRole("state"))),
      sizes: instance.sizes(manifest.sizes),
    };
  }
  function resize(sizes: Partial<Sizes>) {
    Object.assign(kernel, layOut(nextValues(openSizes, kernel.sizes, sizes)));
  }
  // `load` also takes a size that is not open, if that is the value that it has.
  const start = Object.fromEntries([...manifest.sizes, ...openSizes].map(({ name, value }) => [name, value])) as Sizes;
  expectKeys(given, Object.keys(start), "size");
  const changes = Object.fromEntries(Object.entries(given).filter(([name, value]) => value !== start[name]));
  const kernel = { ...layOut(nextValues(openSizes, start, changes)), run, prepare, reset, resize };
  return kernel;
}

export async function loadKernel(manifest: Manifest, parts: Parts, given?: LoadOptions | ModuleSource) {
  const options = (isA("Object", given) ? given : { wasm: given }) as LoadOptions;
  expectKeys(options, ["wasm", "sizes", "threads"], "option");
  const wanted = readThreads(options.threads);
  const code = await fetchCode(manifest, options.wasm);

  const possible = Math.min(wanted, manifest.maxThreads);
  const attempt = (possible > 1 && (await parts.startThreads?.(manifest, code, possible))) || manifest.whyNoMore;
  const [started, threads, cause] =
    "reason" in attempt
      ? [await instantiate(manifest, code, false), 1, attempt]
      : [attempt, possible, manifest.whyNoMore];
  const warnings = threads < wanted ? [toWarning(fewerThreads(threads, wanted, cause))] : [];
  return Object.assign(kernelOf(manifest, started, parts, options.sizes), { threads, warnings });
}
