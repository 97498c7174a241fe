// Decides where a kernel's inputs and outputs are stored, and makes the typed arrays for them.
//
// A typed array gives access to its whole memory, so a user must never get a view of one that holds other kernels too.
// That leaves three cases:
//
//   the user sees no views, as in `program.run`   a range of a memory pool
//   the user sees views, as in `program.kernel`   a dedicated memory
//   the same, but no more memories can be had     a range of a pool, and a mirror of ordinary arrays for the user

import { NestlingError } from "../base/error.ts";
import type { Tensor } from "../base/types.ts";
import type { Compiled, Port } from "../compiler/compiler.ts";
import { copyBytes, viewOf, zeros } from "../tensor/dtype.ts";
import { allocateDedicated, type MemoryRange, zeroBytes } from "./memory.ts";
import { allocatePooled } from "./memory-pool.ts";

/** The tensors that a caller fills and reads. */
export interface Buffers {
  readonly inputs: ReadonlyMap<string, Tensor>;
  readonly outputs: ReadonlyMap<string, Tensor>;
  readonly state: ReadonlyMap<string, Tensor>;
  /** One for each state. It is 0 until the state has had its first value. */
  readonly flags: ReadonlyMap<string, Tensor>;
  /** Zeroes all the memory that a user could still reach through a view. */
  erase(): void;
}

/** Buffers for a module that runs on `range`. */
export interface ModuleBuffers extends Buffers {
  readonly range: MemoryRange;
  /** Present if the tensors lie outside `range`. It copies them in before a call of the module, and out after it. */
  readonly mirror?: { beforePrepare(): void; beforeRun(): void; afterRun(): void };
}

function byRole(ports: Port[], tensors: Tensor[]): Omit<Buffers, "erase"> {
  for (const tensor of tensors) Object.freeze(Object.freeze(tensor).shape);
  const withRole = (role: "input" | "output" | "state" | "flag") =>
    new Map(ports.flatMap((port, i) => (port[role] ? [[port.name, tensors[i]] as const] : [])));
  return { inputs: withRole("input"), outputs: withRole("output"), state: withRole("state"), flags: withRole("flag") };
}

/** Makes the next run work out the first value of each state. */
export function resetState({ flags }: Buffers): void {
  for (const { data } of flags.values()) data[0] = 0;
}

/** An ordinary typed array for each tensor. */
export function plainBuffers(ports: Port[]): Buffers {
  const tensors = ports.map(zeros);
  const erase = () => {
    for (const { data } of tensors) zeroBytes(data.buffer);
  };
  return { ...byRole(ports, tensors), erase };
}

function viewsOf(ports: Compiled["ports"], { memory, base }: MemoryRange): Omit<Buffers, "erase"> {
  const views = ports.map((port) => viewOf(port, memory.buffer, base + port.offset));
  return byRole(ports, views);
}

/** The tensor of a port. */
export const tensorOf = ({ inputs, outputs, state, flags }: Omit<Buffers, "erase">, { name }: Port) =>
  (inputs.get(name) ?? outputs.get(name) ?? state.get(name) ?? flags.get(name)) as Tensor;

/** Returns a function that copies the tensors of `ports` from one set of buffers to the other. */
function copier(ports: Port[], from: Omit<Buffers, "erase">, to: Omit<Buffers, "erase">): () => void {
  const pairs = ports.map((port) => [tensorOf(from, port), tensorOf(to, port)]);
  return () => {
    for (const [source, target] of pairs) copyBytes(source.data, target.data);
  };
}

function pooledRange(bytes: number, shared: boolean): MemoryRange {
  try {
    return allocatePooled(bytes, shared);
  } catch (cause) {
    const reason = `the engine refused ${Math.ceil(bytes / 2 ** 20)} MiB of ${shared ? "shared " : ""}memory for the kernel`;
    throw new NestlingError("limit", reason, { hint: "dispose of kernels that are no longer needed", cause });
  }
}

/** `exposed` says whether a user gets views of the buffers. */
export function moduleBuffers(
  { ports, memoryBytes, threads }: Pick<Compiled, "ports" | "memoryBytes" | "threads">,
  exposed: boolean,
): ModuleBuffers {
  const dedicated = exposed ? allocateDedicated(memoryBytes, threads > 1) : undefined;
  if (dedicated)
    return { ...viewsOf(ports, dedicated), range: dedicated, erase: () => zeroBytes(dedicated.memory.buffer) };

  const mirrored = exposed ? plainBuffers(ports) : undefined;
  const range = pooledRange(memoryBytes, threads > 1);
  const pooled = viewsOf(ports, range);
  if (!mirrored) return { ...pooled, range, erase() {} };
  const [fixed, varying] = [true, false].map((isFixed) => ports.filter((port) => port.input && port.fixed === isFixed));
  const outputs = ports.filter((port) => port.output);
  const kept = ports.filter((port) => port.state || port.flag);
  const mirror = {
    beforePrepare: copier(fixed, mirrored, pooled),
    beforeRun: copier([...varying, ...kept], mirrored, pooled),
    afterRun: copier([...outputs, ...kept], pooled, mirrored),
  };
  return { ...mirrored, range, mirror };
}
