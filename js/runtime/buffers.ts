// A kernel's inputs and outputs, and where they lie.

import { NestlingError } from "../base/error.ts";
import type { Tensor } from "../base/types.ts";
import type { Compiled, Port } from "../compiler/compiler.ts";
import { copyBytes, viewOf, zeros } from "../tensor/dtype.ts";
import { allocateDedicated, type Range, zeroBytes } from "./memory.ts";
import { allocatePooled } from "./pool.ts";

/** The tensors that a caller fills and reads. */
export interface Buffers {
  readonly inputs: ReadonlyMap<string, Tensor>;
  readonly outputs: ReadonlyMap<string, Tensor>;
  /** Zeroes all that a view which a user has kept can reach. */
  erase(): void;
}

/** Buffers for a module that runs on `range`. */
export interface ModuleBuffers extends Buffers {
  readonly range: Range;
  /** Only where the tensors lie outside the range: copies between the two, around the module's calls. */
  readonly mirror?: { beforePrepare(): void; beforeRun(): void; afterRun(): void };
}

function byRole(ports: Port[], tensors: Tensor[]): Omit<Buffers, "erase"> {
  for (const tensor of tensors) Object.freeze(Object.freeze(tensor).shape);
  const those = (role: "input" | "output") =>
    new Map(ports.flatMap((port, i) => (port[role] ? [[port.name, tensors[i]] as const] : [])));
  return { inputs: those("input"), outputs: those("output") };
}

/** An ordinary typed array for each tensor. */
export function plainBuffers(ports: Port[]): Buffers {
  const tensors = ports.map(zeros);
  const erase = () => {
    for (const { data } of tensors) zeroBytes(data.buffer);
  };
  return { ...byRole(ports, tensors), erase };
}

function viewsOf(ports: Compiled["ports"], { memory, base }: Range): Omit<Buffers, "erase"> {
  const views = ports.map((port) => viewOf(port, memory.buffer, base + port.offset));
  return byRole(ports, views);
}

/** Copies some tensors between two sets of the same names. */
function copier(ports: Port[], from: Buffers["inputs"], to: Buffers["inputs"]): () => void {
  const pairs = ports.map(({ name }) => [from.get(name), to.get(name)] as Tensor[]);
  return () => {
    for (const [source, target] of pairs) copyBytes(source.data, target.data);
  };
}

function pooledRange(bytes: number, shared: boolean): Range {
  try {
    return allocatePooled(bytes, shared);
  } catch (cause) {
    const reason = `the engine refused ${Math.ceil(bytes / 2 ** 20)} MiB of ${shared ? "shared " : ""}memory for the kernel`;
    throw new NestlingError("limit", reason, { hint: "dispose of kernels that are no longer needed", cause });
  }
}

/**
 * A user never gets a view of a pool. Once the engine has no more memories to dedicate, an `exposed` kernel runs in a pool
 * all the same, and its user sees a mirror: ordinary arrays, which each run copies in and out.
 */
export function moduleBuffers(
  { ports, memoryBytes, threads }: Pick<Compiled, "ports" | "memoryBytes" | "threads">,
  exposed: boolean,
): ModuleBuffers {
  const dedicated = exposed ? allocateDedicated(memoryBytes, threads > 1) : undefined;
  if (dedicated)
    return { ...viewsOf(ports, dedicated), range: dedicated, erase: () => zeroBytes(dedicated.memory.buffer) };

  const outer = exposed ? plainBuffers(ports) : undefined;
  const range = pooledRange(memoryBytes, threads > 1);
  const inner = viewsOf(ports, range);
  if (!outer) return { ...inner, range, erase() {} };
  const [fixed, varying] = [true, false].map((isFixed) => ports.filter((port) => port.input && port.fixed === isFixed));
  const outputs = ports.filter((port) => port.output);
  const mirror = {
    beforePrepare: copier(fixed, outer.inputs, inner.inputs),
    beforeRun: copier(varying, outer.inputs, inner.inputs),
    afterRun: copier(outputs, inner.outputs, outer.outputs),
  };
  return { ...outer, range, mirror };
}
