// The compiler's wasm module. The frames of one page download and compile it once between them.

import address from "../../../js/generated/full/compiler.bin?url";
import { unpack } from "../../../js/playground.ts";

/** Symbols of this kind are the same in all frames. The address tells one release from another. */
const KEY = Symbol.for(`nestling compiler ${address}`);

type Holder = Window & { [KEY]?: Promise<WebAssembly.Module> };

async function download(): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(address);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return await WebAssembly.compile(await unpack(new Uint8Array(await response.arrayBuffer())));
  } catch (error) {
    throw new Error(`could not load the compiler from ${address}: ${(error as Error).message}`);
  }
}

/** Frames of one origin can reach each other and share an event loop, so two never both believe that they are first. */
function fromSibling(): Promise<WebAssembly.Module> | undefined {
  for (let at = 0; at < parent.length; at++) {
    try {
      const frame = parent[at] as Holder;
      const module = frame[KEY];
      if (!module) continue;
      // A frame that is removed never ends its download.
      return new Promise((resolve, reject) => {
        module.then(resolve, reject);
        frame.addEventListener("pagehide", reject);
      });
    } catch {
      // It is a frame of another site.
    }
  }
  return undefined;
}

export const compilerModule = fromSibling()?.catch(download) ?? download();
(window as Holder)[KEY] = compilerModule;
