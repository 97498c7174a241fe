import { NestlingError } from "../base/error.ts";
import { show } from "../base/show.ts";
import type { Tensor } from "../base/types.ts";
import { bytesOf } from "../tensor/dtype.ts";

export type Bytes = ArrayBuffer | ArrayBufferView;

/** What one kernel can hold. */
export const MAX_BYTES = 2 ** 31;

/** NumPy's bound. */
export const MAX_AXES = 64;

export const badFile = (reason: string, hint?: string) => new NestlingError("input", reason, { hint });

export function asBytes(bytes: Bytes): Uint8Array {
  if (ArrayBuffer.isView(bytes)) return bytesOf(bytes);
  if (show(bytes) === "an ArrayBuffer") return new Uint8Array(bytes);
  const hint = "pass a Uint8Array or an ArrayBuffer, as from `await file.arrayBuffer()`";
  throw badFile(`expected a file's bytes, not ${show(bytes)}`, hint);
}

export const numbersIn = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const startsWith = (bytes: Uint8Array, prefix: string) =>
  [...prefix].every((character, i) => bytes[i] === character.charCodeAt(0));

/** The members of an archive. One that is an error throws when it is used, or at once if all are. */
export function byName(members: (readonly [string, Tensor | NestlingError])[]): Record<string, Tensor> {
  if (members.length > 0 && members.every(([, member]) => member instanceof Error)) throw members[0][1];
  const tensors: Record<string, Tensor> = Object.fromEntries(members as [string, Tensor][]);
  for (const [name, member] of members) {
    if (!(member instanceof Error)) continue;
    Object.defineProperty(tensors, name, {
      get() {
        throw member;
      },
    });
  }
  return tensors;
}
