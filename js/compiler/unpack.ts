// Unpacks the compiler. It is embedded in the package's JavaScript as gzipped base64, because a separate file can be
// lost by a bundler, or blocked by a cross-origin or content security policy.
import packedCompiler from "../generated/core/packed.js";

function fromBase64(base64: string): Uint8Array<ArrayBuffer> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** A `Blob` would go through another process, and a `Response` would load Node's HTTP client. */
export async function unpackCompiler(): Promise<Uint8Array<ArrayBuffer>> {
  const packed = fromBase64(packedCompiler);
  const { readable, writable } = new DecompressionStream("gzip");
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  // A gzip stream ends with the length of what it holds.
  const bytes = new Uint8Array(new DataView(packed.buffer).getUint32(packed.length - 4, true));
  async function collect() {
    for (let at = 0, next = await reader.read(); !next.done; at += next.value.length, next = await reader.read()) {
      bytes.set(next.value, at);
    }
  }
  await Promise.all([writer.write(packed), writer.close(), collect()]);
  return bytes;
}
