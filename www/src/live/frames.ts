// The frames of a live output, for whatever records them.

/** The canvas is drawn on again for the next frame, so a listener copies what it needs at once. */
export type FrameListener = (canvas: HTMLCanvasElement, milliseconds: number) => void;

const listeners = new Set<FrameListener>();

/** Calls the listener after each frame that is played, until the function that it returns is called. */
export function onFrame(listener: FrameListener): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function announceFrame(canvas: HTMLCanvasElement) {
  for (const listener of listeners) listener(canvas, performance.now());
}
