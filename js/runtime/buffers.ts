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
import type { Port } from "../compiler/compiler.ts";
import { bytesOf, copyBytes, viewOf, zeros } from "../tensor/dtype.ts";
import { type MemoryRange, zeroBytes } from "./memory.ts";
import { allocatePooled } from "./memory-pool.ts";
import { keepsRows } from "./resize.ts";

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

/** Buffers for a module that runs on a range of memory. */
export interface ModuleBuffers extends Buffers {
  /** Present if the tensors lie outside that range. It copies them in before a call of the module, and out after it. */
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

/** An ordinary typed array for each tensor, with what it keeps of the buffers `before` a resize. */
export function plainBuffers(ports: Port[], before?: Buffers): Buffers {
  const isReshaped = (port: Port) => before && tensorOf(before, port).shape.join() !== port.shape.join();
  const tensors = ports.map((port, i) => {
    const old = before && tensorOf(before, port);
    // A flag comes right before its state.
    if (!old || (port.flag && isReshaped(ports[i + 1])) || !keepsRows(old.shape, port.shape)) return zeros(port);
    if (!isReshaped(port)) return old;
    const tensor = zeros(port);
    if (port.input) copyBytes(bytesOf(old.data).subarray(0, tensor.data.byteLength), tensor.data);
    return tensor;
  });
  const erase = () => {
    for (const { data } of tensors) zeroBytes(data.buffer);
  };
  return { ...byRole(ports, tensors), erase };
}

/** The tensor of a port. */
export const tensorOf = ({ inputs, outputs, state, flags }: Omit<Buffers, "erase">, { name }: Pick<Port, "name">) =>
  (inputs.get(name) ?? outputs.get(name) ?? state.get(name) ?? flags.get(name)) as Tensor;

/** Returns a function that copies the tensors of `ports` from one set of buffers to the other. */
function copier(ports: Port[], from: Omit<Buffers, "erase">, to: Omit<Buffers, "erase">): () => void {
  const pairs = ports.map((port) => [tensorOf(from, port), tensorOf(to, port)]);
  return () => {
    for (const [source, target] of pairs) copyBytes(source.data, target.data);
  };
}

export function pooledRange(bytes: number, shared: boolean): MemoryRange {
  try {
    return allocatePooled(bytes, shared);
  } catch (cause) {
    const reason = `the engine refused ${Math.ceil(bytes / 2 ** 20)} MiB of ${shared ? "shared " : ""}memory for the kernel`;
    throw new NestlingError("limit", reason, { hint: "dispose of kernels that are no longer needed", cause });
  }
}

/** Who has a module's range of memory, and so what a user may see of it. */
export type Ownership = "dedicated" | "pooled" | "mirrored";

export function moduleBuffers(
  ports: (Port & { address: number })[],
  memory: WebAssembly.Memory,
  ownership: Ownership,
  before?: Buffers,
): ModuleBuffers {
  const views = byRole(
    ports,
    ports.map((port) => viewOf(port, memory.buffer, port.address)),
  );
  if (ownership === "dedicated") return { ...views, erase: () => zeroBytes(memory.buffer) };
  if (ownership === "pooled") return { ...views, erase() {} };
  const mirrored = plainBuffers(ports, before);
  const [fixed, varying] = [true, false].map((isFixed) => ports.filter((port) => port.input && port.fixed === isFixed));
  const outputs = ports.filter((port) => port.output);
  const kept = ports.filter((port) => port.state || port.flag);
  const mirror = {
    beforePrepare: copier(fixed, mirrored, views),
    beforeRun: copier([...varying, ...kept], mirrored, views),
    afterRun: copier([...outputs, ...kept], views, mirrored),
  };
  return { ...mirrored, mirror };
}
