// Finds the module of an exported kernel, and instantiates it.
import { NestlingError } from "../base/error.ts";
import { fetchBytes } from "../base/platform.ts";
import { messageOf } from "../base/show.ts";
import { obstacleToWasm } from "../compiler/environment.ts";
import type { KernelExports } from "../runtime/abi.ts";
import { KernelInstance } from "../runtime/instance.ts";
import { MAX_BYTES, newMemory } from "../runtime/memory.ts";
import type { Manifest } from "./manifest.ts";

export type ModuleSource = string | URL | ArrayBuffer | ArrayBufferView | WebAssembly.Module;
export type Code = Uint8Array | WebAssembly.Module;

/** A module on a memory of its own. */
export interface Instantiated {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  instance: KernelInstance;
}

/** A module with one `f32x4.relaxed_madd`. */
const RELAXED_MODULE = "0061736d0100000001060160017b017b030201000a0d010b00200020002000fd85020b";

/** Unlike base64, hexadecimal keeps the repeats that gzip finds, and needs no `atob`, which an AudioWorklet lacks. */
function fromHex(hex: string): Uint8Array<ArrayBuffer> {
  return new Uint8Array(hex.length / 2).map((_, i) => Number.parseInt(hex.slice(2 * i, 2 * i + 2), 16));
}

/** Tells a class without naming it, since it may be missing here, or belong to another realm. */
export const isA = (name: string, value: unknown) => Object.prototype.toString.call(value) === `[object ${name}]`;

function loadFailure(cause: unknown, origin = "", hint?: string): NestlingError {
  const reason = `could not load the kernel${origin}: ${messageOf(cause)}`;
  return obstacleToWasm(cause) ?? new NestlingError("environment", reason, { hint, cause });
}

function defaultSource({ modules: [plain, fused] }: Manifest): ModuleSource {
  const chosen = fused && WebAssembly.validate(fromHex(RELAXED_MODULE)) ? fused : plain;
  return typeof chosen === "string" ? fromHex(chosen) : chosen();
}

/** `given` takes the place of the kernel's own modules. */
export async function fetchCode(manifest: Manifest, given: ModuleSource | undefined): Promise<Code> {
  let origin: string | undefined;
  try {
    let source = given ?? defaultSource(manifest);
    if (typeof source === "string" || isA("URL", source)) {
      origin = ` from ${source}`;
      source = await fetchBytes(source as string | URL);
    }
    if (isA("ArrayBuffer", source)) source = new Uint8Array(source as ArrayBuffer);
    if (!ArrayBuffer.isView(source)) return source;
    // A copy, since the caller may reuse its bytes as soon as `load` has returned.
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  } catch (cause) {
    const hint = typeof fetch === "undefined" ? "nothing can be fetched here, so pass `load` the bytes" : undefined;
    throw loadFailure(cause, origin, hint);
  }
}

function memoryOf({ memoryBytes, openSizes }: Manifest, shared: boolean): WebAssembly.Memory {
  try {
    return newMemory(memoryBytes, shared, openSizes.length > 0 ? MAX_BYTES : memoryBytes);
  } catch (cause) {
    const hint = "each load takes one until its kernel is dropped, and Chromium allows about 120";
    const reason = `the engine refused a ${shared ? "shared " : ""}memory for the kernel`;
    throw new NestlingError("limit", reason, { hint, cause });
  }
}

export async function instantiate(manifest: Manifest, code: Code, shared: boolean): Promise<Instantiated> {
  try {
    const module = code instanceof Uint8Array ? await WebAssembly.compile(code as BufferSource) : code;
    const memory = memoryOf(manifest, shared);
    const { exports } = await WebAssembly.instantiate(module, { env: { memory } });
    const instance = new KernelInstance(
      exports as unknown as KernelExports,
      { memory, base: 0 },
      (table, index, fill) => {
        const error = manifest[table][index];
        return new NestlingError(error.kind, fill(error.reason), error);
      },
    );
    return { module, memory, instance };
  } catch (cause) {
    throw cause instanceof NestlingError ? cause : loadFailure(cause);
  }
}
