// Unpacks a compiler that the build has packed: sorted into streams, and then compressed with Zstandard.
import { decompress } from "fzstd";
import { fromStreams } from "./streams.ts";

export const unpack = (packed: Uint8Array): Uint8Array<ArrayBuffer> => fromStreams(decompress(packed));
