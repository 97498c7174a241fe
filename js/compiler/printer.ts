// Modules as text. The printer is a module of its own, which only the playground and the command load.
import start, { print } from "../generated/printer/compiler.js";

export interface Listing {
  text: string;
  /** For each line, the offset in the module of what it shows, or -1. */
  offsets: Int32Array;
}

/** `printer` is js/generated/printer/compiler_bg.wasm. */
export async function loadPrinter(printer: BufferSource): Promise<(wasm: Uint8Array) => Listing> {
  await start({ module_or_path: printer });
  return (wasm) => {
    const listing = print(wasm);
    const { text, offsets } = listing;
    listing.free();
    return { text, offsets };
  };
}
