// Turns frames into a GIF file, which every program for slides plays. The encoder runs in a worker of its own.

import { transfer, wrap } from "comlink";
import { download } from "../ui/download.ts";
import type { GifWorker } from "./gif.worker.ts";

/** The encoder holds all frames at once, at four bytes a pixel, to choose one palette for them. */
const MAX_PIXELS = 64e6;

export interface Frame {
  image: ImageData;
  milliseconds: number;
}

/** A canvas for frames of this size, or smaller if so many would take too much memory. */
export function canvasFor(width: number, height: number, frames: number) {
  const scale = Math.min(1, Math.sqrt(MAX_PIXELS / (width * height * frames)));
  const [across, down] = [width, height].map((side) => Math.max(1, Math.round(side * scale)));
  const context = new OffscreenCanvas(across, down).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error(`this browser cannot make a picture of ${across} by ${down} pixels`);
  return {
    context,
    /** The pixels of a picture that is stretched over the canvas, and lies on white. */
    pixelsOf(picture: CanvasImageSource): ImageData {
      context.fillStyle = "white";
      context.fillRect(0, 0, across, down);
      context.drawImage(picture, 0, 0, across, down);
      return context.getImageData(0, 0, across, down);
    },
  };
}

/** Rejects if the signal is aborted, and then downloads nothing. */
export async function saveGif(name: string, frames: AsyncIterable<Frame> | Iterable<Frame>, signal: AbortSignal) {
  const worker = new Worker(new URL("./gif.worker.ts", import.meta.url), { type: "module" });
  const failure = new Promise<never>((_, reject) => {
    worker.addEventListener("error", ({ message }) => reject(new Error(message ?? "the encoder could not be loaded")));
    signal.addEventListener("abort", () => reject(signal.reason));
  });
  // It may come when nothing awaits it any more.
  failure.catch(() => {});
  const encoder = wrap<GifWorker>(worker);
  try {
    for await (const { image, milliseconds } of frames) {
      await Promise.race([failure, encoder.add(transfer(image, [image.data.buffer]), milliseconds)]);
    }
    download(`${name}.gif`, await Promise.race([failure, encoder.finish()]));
  } finally {
    worker.terminate();
  }
}
