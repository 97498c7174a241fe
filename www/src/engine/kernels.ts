// Kernels with their inputs in place.

import { buildEngine, bytesOf, fillInputs, type Kernel, readOptions, UserKernel } from "../../../js/playground.ts";
import { openSizesIn } from "../source/open-sizes.ts";
import { loading } from "./compiler.ts";
import { inputsFor } from "./inputs.ts";
import type { Request } from "./protocol.ts";
import { summarize } from "./tensor.ts";

let built = 0;

/** How many kernels this worker has compiled. */
export const compilations = () => built;

/** With `section`, a run does only that part of the work. */
export async function buildKernel(
  { source, sizes, threads }: Omit<Request, "data">,
  section?: number,
): Promise<Kernel> {
  const compiler = await loading;
  built++;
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

const openValuesOf = ({ source, sizes }: Request) =>
  Object.fromEntries(
    openSizesIn(source).flatMap(({ name }) => (Object.hasOwn(sizes, name) ? [[name, sizes[name]]] : [])),
  );

/** Whether a kernel with open sizes serves another request too, once it is resized. */
export function isResizable(built: Request, wanted: Request): boolean {
  const open = openValuesOf(wanted);
  const isServed = (name: string) => Object.hasOwn(open, name) || built.sizes[name] === wanted.sizes[name];
  const isSameProgram = built.source === wanted.source && built.threads === wanted.threads;
  return isSameProgram && Object.keys(open).length > 0 && Object.keys(wanted.sizes).every(isServed);
}

export const resizeFor = (kernel: Kernel, request: Request) => kernel.resize(openValuesOf(request));

/** The kernel of the program on the page, if that has open sizes. It is null while it is in use. */
let kept: { request: Request; kernel: Kernel } | null = null;

interface Options {
  section?: number;
  /** Whether to keep the kernel for other values of its open sizes. */
  keeps?: boolean;
}

export async function withKernel<T>(
  request: Request,
  use: (kernel: Kernel) => T | Promise<T>,
  { section, keeps = false }: Options = {},
): Promise<T> {
  const reused = kept && section === undefined && isResizable(kept.request, request) ? kept.kernel : null;
  if (reused) kept = null;
  const kernel = reused ?? (await buildKernel(request, section));
  try {
    if (reused) {
      resizeFor(kernel, request);
      kernel.reset();
    }
    fillInputs(kernel, Object.fromEntries((await inputsFor(request)).tensors));
    kernel.prepare();
    return await use(kernel);
  } finally {
    if (reused || keeps) {
      kept?.kernel.dispose();
      kept = isResizable(request, request) ? { request, kernel } : null;
    }
    if (kept?.kernel !== kernel) kernel.dispose();
  }
}

/** Copies of the outputs, as the page shows them. */
export const outputsOf = (kernel: Kernel) =>
  Object.entries(kernel.outputs).map(([name, { dtype, shape, data }]) => {
    const copy = new (data.constructor as Uint8ArrayConstructor)(data.length);
    bytesOf(copy).set(bytesOf(data));
    return summarize(name, { dtype, shape, data: copy });
  });
