// Kernels with their inputs in place.

import { buildEngine, fillInputs, type Kernel, readOptions, UserKernel } from "../../../js/playground.ts";
import { loading } from "./compiler.ts";
import { inputsFor } from "./inputs.ts";
import type { Request } from "./protocol.ts";

/** With `section`, a run does only that part of the work. */
export async function buildKernel(
  { source, sizes, threads }: Omit<Request, "data">,
  section?: number,
): Promise<Kernel> {
  const compiler = await loading;
  const engine = buildEngine({
    compiler,
    request: { source, sizes, shapes: {} },
    settings: readOptions({ sizes, threads }),
    exposed: false,
    generate:
      section === undefined
        ? undefined
        : (request, settings) => compiler.call((glue) => glue.compileSection(request, settings, section), source),
  });
  return new UserKernel("ready" in engine ? await engine.ready : engine);
}

export async function withKernel<T>(
  request: Request,
  use: (kernel: Kernel) => T | Promise<T>,
  section?: number,
): Promise<T> {
  const kernel = await buildKernel(request, section);
  try {
    fillInputs(kernel, Object.fromEntries((await inputsFor(request)).tensors));
    kernel.prepare();
    return await use(kernel);
  } finally {
    kernel.dispose();
  }
}
