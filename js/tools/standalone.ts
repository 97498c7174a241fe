// Exports a kernel as files that run without Nestling. For the name "blur" they are:
//
//   blur.wasm       the module, which needs only SIMD
//   blur.fma.wasm   the same with fused multiply-adds, if that differs; the loader picks it where relaxed SIMD exists
//   blur.js         a loader with no imports, which repeats the little of runtime/ that one thread needs
//   blur.d.ts       the loader's types

import type { Options } from "../base/types.ts";
import type { Compiled, Request } from "../compiler/compiler.ts";
import { EMPTY_MODULE, OBSTACLES, SIMD_MODULE } from "../compiler/environment.ts";
import { toError } from "../compiler/report.ts";
import type { UserProgram } from "../program/program.ts";
import { ADDRESSES, FAULT_VALUE, PAGE_BYTES } from "../runtime/abi.ts";
import { readOptions } from "../runtime/options.ts";
import { DTYPES } from "../tensor/dtype.ts";

/** A module with one `f32x4.relaxed_madd`. */
const RELAXED_PROBE = "0,97,115,109,1,0,0,0,1,6,1,96,1,123,1,123,3,2,1,0,10,13,1,11,0,32,0,32,0,32,0,253,133,2,11";

const HEADING = "// A kernel compiled by Nestling. It depends on nothing.";
const TYPES_HEADING = "/** A row-major view of the kernel's own memory. */";
/** The import and the exports of every kernel's module, as the binary format spells their names. */
const MODULE_NAMES = ["\x03env\x06memory", "\x04init", "\x07prepare", "\x03run"];

/** Whether `standaloneFiles` wrote this file, so that `nestling build` may overwrite it. */
export function isStandaloneFile(bytes: Uint8Array): boolean {
  const text = new TextDecoder().decode(bytes);
  if (text.startsWith("\0asm")) return MODULE_NAMES.every((name) => text.includes(name));
  return text.startsWith(HEADING) || text.startsWith(TYPES_HEADING);
}

const FORBIDDEN = {
  reason: OBSTACLES.forbidden.reason,
  hint: "a content security policy must have 'wasm-unsafe-eval' in script-src; elsewhere, pass load a WebAssembly.Module",
};
const NO_MEMORY = {
  reason: "the engine refused a memory for the kernel",
  hint: "each load takes one until its kernel is dropped, and Chromium allows about 120",
};

const literal = JSON.stringify;
const explained = ({ reason, hint }: { reason: string; hint: string }) => literal(`${reason}\nhint: ${hint}`);

function loader(program: UserProgram, files: string[], modules: Compiled[]): string {
  const [plain] = modules;
  const pages = Math.ceil(Math.max(...modules.map(({ memoryBytes }) => memoryBytes)) / PAGE_BYTES);
  const tensors = plain.ports.map(({ name, dtype, shape, input, output, fixed }) => {
    const fields = [literal(name), literal(dtype), literal(shape), DTYPES[dtype].arrayClass.name, input, output, fixed];
    return `  [${fields.join(", ")}],\n`;
  });
  const faults = plain.faults.map((fault) => {
    const { reason, line, column } = toError(program.source, fault);
    return `  ${literal([reason, line, column])},\n`;
  });
  // Bundlers look for exactly this form, with a plain string.
  const [plainUrl, fusedUrl] = files.map(
    (file) => `new URL(${literal(`./${encodeURIComponent(file)}`)}, import.meta.url)`,
  );
  const defaultUrl = fusedUrl
    ? `WebAssembly.validate(new Uint8Array([${RELAXED_PROBE}]))\n    ? ${fusedUrl}\n    : ${plainUrl}`
    : plainUrl;
  return `${HEADING}
// The next build replaces this file.

// Name, dtype, shape, class, and whether it is an input, an output and a fixed input.
const TENSORS = [
${tensors.join("")}];
// Message, line and column.
const FAULTS = [
${faults.join("")}];

const defaultUrl = () =>
  ${defaultUrl};

const failure = (kind, message, more) => Object.assign(new Error(message), { name: "NestlingError", kind }, more);

async function bytesAt(url) {
  const fs = globalThis.process?.getBuiltinModule?.("fs");
  if (fs && !/^(https?|data|blob):/.test(url)) return fs.promises.readFile(url.startsWith("file:") ? new URL(url) : url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(\`the server answered \${response.status}\`);
  return response.arrayBuffer();
}

// Why no kernel at all can run here, if that is so.
function findObstacle() {
  if (typeof WebAssembly === "undefined") return ${explained(OBSTACLES.absent)};
  const compiles = (bytes) => { try { return new WebAssembly.Module(new Uint8Array(bytes)); } catch {} };
  if (!WebAssembly.validate(new Uint8Array([${SIMD_MODULE}]))) return ${explained(OBSTACLES.noSimd)};
  if (!compiles([${EMPTY_MODULE}])) return ${explained(FORBIDDEN)};
}

export async function load(wasm) {
  let url, buffer, exports;
  try {
    wasm ??= defaultUrl();
    if (typeof wasm === "string" || wasm instanceof URL) url = String(wasm);
    const memory = new WebAssembly.Memory({ initial: ${pages}, maximum: ${pages} });
    buffer = memory.buffer;
    const loaded = await WebAssembly.instantiate(url === undefined ? wasm : await bytesAt(url), { env: { memory } });
    exports = (loaded.instance ?? loaded).exports;
    exports.init(0);
  } catch (cause) {
    if (!buffer && typeof WebAssembly !== "undefined") throw failure("limit", ${explained(NO_MEMORY)}, { cause });
    const reason = findObstacle() ?? \`could not load the kernel\${url ? \` from \${url}\` : ""}: \${cause.message}\`;
    throw failure("environment", reason, { cause });
  }

  // The kernel's header holds the address of each tensor, and the value that failed a check.
  const addresses = new Uint32Array(buffer, ${ADDRESSES}, TENSORS.length);
  const views = TENSORS.map(([name, dtype, shape, Data], i) => {
    const data = new Data(buffer, addresses[i], shape.reduce((a, b) => a * b, 1));
    return [name, Object.freeze({ dtype, shape: [...shape], data })];
  });
  function check(status) {
    if (status === 0) return;
    const [message, line, column] = FAULTS[status - 1];
    throw failure("runtime", message.replace("{value}", new BigInt64Array(buffer, ${FAULT_VALUE}, 1)[0]), { line, column });
  }
  let prepared = false;
  function prepare() {
    prepared = false;
    check(exports.prepare(0));
    prepared = true;
  }
  function run() {
    if (!prepared) prepare();
    check(exports.run(0));
  }
  const those = (flag) => views.filter((_, i) => TENSORS[i][flag]);
  const inputs = Object.fromEntries(those(4));
  // Whoever takes a fixed input may be about to change it, so the next run prepares again.
  for (const [name, view] of those(6)) Object.defineProperty(inputs, name, { get: () => ((prepared = false), view) });
  return { inputs: Object.freeze(inputs), outputs: Object.freeze(Object.fromEntries(those(5))), run, prepare };
}
`;
}

function types({ ports }: Compiled): string {
  const fields = (role: "input" | "output") =>
    ports
      .filter((port) => port[role])
      .map(({ name, dtype, shape }) => {
        const data = DTYPES[dtype].arrayClass.name;
        return `    readonly ${literal(name)}: Tensor<${literal(dtype)}, readonly [${shape.join(", ")}], ${data}>;\n`;
      })
      .join("");
  return `${TYPES_HEADING}
export interface Tensor<DType, Shape, Data> {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly data: Data;
}

export interface Kernel {
  readonly inputs: {
${fields("input")}  };
  readonly outputs: {
${fields("output")}  };
  /** Reads the inputs and writes the outputs. */
  run(): void;
  /** Call it after writing to a fixed input through a view that was kept from before a run. */
  prepare(): void;
}

/** Makes a kernel on a memory of its own. \`wasm\` takes the place of the module beside this file. */
export function load(wasm?: string | URL | ArrayBuffer | ArrayBufferView | WebAssembly.Module): Promise<Kernel>;
`;
}

/** The files by name. The kernel runs on one thread. `shapes` are those of inputs that set sizes. */
export function standaloneFiles(
  program: UserProgram,
  name: string,
  options: Pick<Options, "sizes" | "schedule" | "strict"> = {},
  shapes: Request["shapes"] = {},
): Record<string, Uint8Array<ArrayBuffer> | string> {
  const { sizes, schedule, strict } = readOptions(options);
  const { compiler, source } = program;
  const [plain, fused] = (["simd", "relaxed-simd"] as const).map((target): Compiled => {
    const settings = { scheduled: schedule === "auto", threads: 1, strict, target, text: false };
    return compiler.call((glue) => glue.compile({ source, sizes, shapes }, settings), source);
  });
  // The loader holds one table of faults for both.
  const fuses = plain.wasm.join() !== fused.wasm.join() && literal(plain.faults) === literal(fused.faults);
  const modules = fuses ? [plain, fused] : [plain];
  const files = [`${name}.wasm`, `${name}.fma.wasm`].slice(0, modules.length);
  return {
    ...Object.fromEntries(files.map((file, i) => [file, modules[i].wasm])),
    [`${name}.js`]: loader(program, files, modules),
    [`${name}.d.ts`]: types(plain),
  };
}
