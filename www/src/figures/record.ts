// Keeps the frames of a live output, at the pace at which they played.

import { onFrame } from "../live/frames.ts";
import { play } from "../live/playback.ts";
import { isPlaying } from "../state/live.ts";
import { canvasFor, saveGif } from "./gif.ts";

const MAX_MILLISECONDS = 6000;
/** Frames that come sooner than this after the last are skipped. A GIF counts time in hundredths of a second. */
const MIN_FRAME_MILLISECONDS = 50;
const MAX_SIDE = 640;
/** A smaller picture is enlarged by a whole factor, since a program for slides would blur its cells. */
const MIN_SIDE = 320;

interface Recording {
  /** Ends it early. So does a pause. */
  end: AbortSignal;
  /** Ends it with no download. */
  cancel: AbortSignal;
  onEncoding(): void;
}

function canvasLike({ width, height }: HTMLCanvasElement) {
  const side = Math.max(width, height);
  const scale = side > MAX_SIDE ? MAX_SIDE / side : Math.ceil(MIN_SIDE / side);
  const canvas = canvasFor(scale * width, scale * height, MAX_MILLISECONDS / MIN_FRAME_MILLISECONDS);
  Object.assign(canvas.context, { imageSmoothingEnabled: scale < 1, imageSmoothingQuality: "high" });
  return canvas;
}

/** Starts the program if it is paused. */
export async function record({ end, cancel, onEncoding }: Recording) {
  cancel.throwIfAborted();
  const kept: { image: ImageData; time: number }[] = [];
  const ended = Promise.withResolvers<void>();
  let canvas: ReturnType<typeof canvasFor> | undefined;
  let timer = setTimeout(ended.resolve, MAX_MILLISECONDS);
  const stopListening = onFrame((picture, milliseconds) => {
    const time = 10 * Math.round(milliseconds / 10);
    if (time - (kept.at(-1)?.time ?? -Infinity) < MIN_FRAME_MILLISECONDS) return;
    if (!canvas) {
      // The time that the program took to start does not count.
      clearTimeout(timer);
      timer = setTimeout(ended.resolve, MAX_MILLISECONDS);
      canvas = canvasLike(picture);
    }
    kept.push({ image: canvas.pixelsOf(picture), time });
  });
  void play();
  const stopWatching = isPlaying.subscribe((plays) => void (plays || ended.resolve()));
  AbortSignal.any([end, cancel]).addEventListener("abort", () => ended.resolve());
  if (!end.aborted) await ended.promise;
  clearTimeout(timer);
  stopListening();
  stopWatching();

  cancel.throwIfAborted();
  if (kept.length === 0) throw new Error("no picture or plot was played while it recorded");
  onEncoding();
  const gaps = kept.slice(1).map(({ time }, at) => time - kept[at].time);
  const frames = kept.map(({ image }, at) => ({ image, milliseconds: gaps[at] ?? gaps.at(-1) ?? 0 }));
  await saveGif("output", frames, cancel);
}
