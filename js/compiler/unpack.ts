// Unpacks a compiler that the build has packed: sorted into streams, and then deflated.
import { fromStreams } from "./streams.ts";

/** It makes no `Response`, for which Node would load its whole HTTP client. */
export async function unpack(packed: Uint8Array<ArrayBuffer>): Promise<Uint8Array<ArrayBuffer>> {
  const { readable, writable } = new DecompressionStream("deflate");
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  const chunks: Uint8Array[] = [];
  async function collect() {
    for (let next = await reader.read(); !next.done; next = await reader.read()) chunks.push(next.value);
  }
  await Promise.all([writer.write(packed), writer.close(), collect()]);
  const streams = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    streams.set(chunk, at);
    at += chunk.length;
  }
  return fromStreams(streams);
}
