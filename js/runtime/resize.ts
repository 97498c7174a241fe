// Gives a kernel's open sizes other values. The package and exported kernels share this.
//
// The module's export `resize` says where each buffer then lies. A kernel with a memory of its own grows that memory if
// it must, and moves what is to be kept:
//
//   before   | header | A A | B B B B |
//   after    | header | A A 0 0 | B B B B |       A has gained two rows, and B is as it was
import { NestlingError } from "../base/error.ts";
import { expectKeys } from "../base/expect.ts";
import { show } from "../base/show.ts";
import type { Sizes } from "../base/types.ts";
import type { Compiled, OpenSize } from "../compiler/compiler.ts";
import { PAGE_BYTES } from "./abi.ts";
import type { KernelInstance } from "./instance.ts";

/** The value of each open size once `given` has been laid over `present`. */
export function nextValues(openSizes: readonly OpenSize[], present: Sizes, given: Partial<Sizes>): number[] {
  expectKeys(given, Object.keys(present), "size");
  for (const [name, value] of Object.entries(given)) {
    const size = openSizes.find((open) => open.name === name);
    if (value === undefined) continue;
    if (!Number.isInteger(value)) {
      throw new NestlingError("input", `the size ${name} must be an integer, not ${show(value)}`);
    }
    if (!size) {
      const hint = "only a size with a range can change, as in `size N = 100 from 1 to 4096`";
      throw new NestlingError("shape", `the size ${name} is fixed at ${present[name]}, and cannot be ${value}`, {
        hint,
      });
    }
    if (value < size.from || value > size.to) {
      throw new NestlingError(
        "shape",
        `the size ${name} is ${value}, outside its range from ${size.from} to ${size.to}`,
      );
    }
  }
  return openSizes.map(({ name }) => (Object.hasOwn(given, name) ? given[name] : undefined) ?? present[name]);
}

/** Whether a tensor keeps its leading rows when it goes from one shape to the other. */
export const keepsRows = (before: readonly number[], after: readonly number[]) =>
  before.every((extent, axis) => axis === 0 || extent === after[axis]);

function grow(memory: WebAssembly.Memory, bytes: number, fixedBytes: number): void {
  const pages = memory.buffer.byteLength / PAGE_BYTES;
  const missing = Math.ceil(bytes / PAGE_BYTES) - pages;
  if (missing <= 0) return;
  // A little extra, so that sizes which creep up seldom come here. Pages take no room until they are written.
  for (const added of [Math.max(missing, (pages - fixedBytes / PAGE_BYTES) >> 3), missing]) {
    try {
      memory.grow(added);
      return;
    } catch {}
  }
  throw new NestlingError("limit", `the engine refused ${Math.ceil(bytes / 2 ** 20)} MiB of memory for the kernel`);
}

/** `memory` must be the instance's alone. If this throws, nothing has changed. */
export function resizeInPlace(
  instance: KernelInstance,
  memory: WebAssembly.Memory,
  { ports, memoryBytes }: Pick<Compiled, "ports" | "memoryBytes">,
  values: readonly number[],
): void {
  const before = instance.buffers(ports);
  const freshFrom = memory.buffer.byteLength;
  instance.resize(values, (bytes) => grow(memory, bytes, memoryBytes));
  const after = instance.buffers(ports);
  const hasSameShape = (i: number) => before[i].shape.join() === after[i].shape.join();
  const moves = before.map(({ address: from, length, shape }, i) => {
    const { address: to, length: room } = after[i];
    const { input, state, flag } = ports[i] ?? {};
    // A flag comes right before its state, which starts anew in another shape.
    const isKept = input ? keepsRows(shape, after[i].shape) : length === room && hasSameShape(flag ? i + 1 : i);
    return { from, to, room, isCleared: input || state || flag, kept: isKept ? Math.min(length, room) : 0 };
  });
  // The buffers keep their order, so this one never overwrites what is still to be moved.
  const rank = ({ from, to }: (typeof moves)[0]) => (to < from ? to - 2 ** 33 : -to);
  moves.sort((a, b) => rank(a) - rank(b));
  const bytes = new Uint8Array(memory.buffer);
  for (const { from, to, kept } of moves) if (to !== from) bytes.copyWithin(to, from, from + kept);
  for (const { to, room, isCleared, kept } of moves)
    if (isCleared) bytes.fill(0, to + kept, Math.min(to + room, freshFrom));
}
