// The compiler is embedded in the package's JavaScript as base64, because a separate file can be lost by a bundler, or
// blocked by a cross-origin or content security policy.
import packedCompiler from "../generated/core/packed.js";
import { unpack } from "./unpack.ts";

export async function unpackCompiler(): Promise<Uint8Array<ArrayBuffer>> {
  const text = atob(packedCompiler);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return unpack(bytes);
}
