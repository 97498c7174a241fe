// Unpacks a compiler that the build has packed: sorted into streams, and then deflated.
import { fromStreams } from "./streams.ts";

export async function unpack(packed: Uint8Array<ArrayBuffer>): Promise<Uint8Array<ArrayBuffer>> {
  const source = new ReadableStream({
    start(controller) {
      controller.enqueue(packed);
      controller.close();
    },
  });
  const inflated = new Response(source.pipeThrough(new DecompressionStream("deflate")));
  return fromStreams(new Uint8Array(await inflated.arrayBuffer()));
}
