// Turns the sound card's steady chunks of samples into runs of a kernel, whose blocks may have any length.

import type { Tensor } from "../../../js/playground.ts";

export type Stereo = [left: Float32Array, right: Float32Array];

/** How an output of shape [N], [N, 2] or [2, N] holds its samples. */
export function layoutOfSound(shape: readonly number[]) {
  if (shape.length === 1) return { length: shape[0], stride: 1, right: 0 };
  return shape[1] === 2 ? { length: shape[0], stride: 2, right: 1 } : { length: shape[1], stride: 1, right: shape[1] };
}

export function stereoOf({ shape, data }: Tensor): Stereo {
  const { length, stride, right } = layoutOfSound(shape);
  const channel = (start: number) => new Float32Array(length).map((_, at) => Number(data[start + at * stride]));
  return [channel(0), channel(right)];
}

/** Moves an input's samples along, so that it ends with `heard`. */
export function appendSamples({ data }: Tensor, heard: Float32Array) {
  const [samples, latest] = [data as Float32Array, heard.subarray(-data.length)];
  samples.copyWithin(0, latest.length);
  samples.set(latest, samples.length - latest.length);
}

/** Cuts a stream of chunks into blocks. */
export class Blocks {
  #block = new Float32Array(0);
  #filled = 0;

  /** Each block is valid only until the next. */
  *complete(chunk: Float32Array, length: number): Generator<Float32Array> {
    if (this.#block.length !== length) [this.#block, this.#filled] = [new Float32Array(length), 0];
    for (const sample of chunk) {
      this.#block[this.#filled++] = sample;
      if (this.#filled < length) continue;
      this.#filled = 0;
      yield this.#block;
    }
  }
}
