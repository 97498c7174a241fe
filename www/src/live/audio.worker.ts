// The AudioWorklet. It sends the player's worker what the microphone hears, or silence, in steady chunks, and plays
// the blocks that come back. No kernel runs here, so a slow one makes gaps but never stalls the sound card.

import type { Stereo } from "./sound.ts";

declare const AudioWorkletProcessor: new () => { port: MessagePort };
declare function registerProcessor(name: string, processor: unknown): void;

const CHUNK = 256;
/** After a gap, sound waits this many samples, so that the next late block makes none. */
const CUSHION = 2048;
/** A kernel that is this many chunks behind gets no more until it has caught up. */
const MAX_UNANSWERED = 32;
/** The factor by which the limiter's peak falls with each sample. It halves in about 0.15 seconds. */
const RELEASE = 0.9999;
/** A wilder peak would mute the sound for many seconds. What exceeds it is clipped. */
const MAX_PEAK = 1000;

class SoundCard extends AudioWorkletProcessor {
  #player: MessagePort | undefined;
  readonly #chunk = new Float32Array(CHUNK);
  #filled = 0;
  #unanswered = 0;
  readonly #queue: Stereo[] = [];
  #played = 0;
  #wait = CUSHION;
  #peak = 1;

  constructor() {
    super();
    this.port.onmessage = ({ ports: [player] }) => {
      this.#player = player;
      this.#unanswered = 0;
      player.onmessage = ({ data: blocks }: MessageEvent<Stereo[]>) => {
        this.#unanswered--;
        this.#queue.push(...blocks);
      };
    };
  }

  #hear(sample: number) {
    this.#chunk[this.#filled++] = sample;
    if (this.#filled < CHUNK) return;
    this.#filled = 0;
    if (!this.#player || this.#unanswered >= MAX_UNANSWERED) return;
    this.#unanswered++;
    this.#player.postMessage(this.#chunk);
  }

  #play(output: Float32Array[], at: number) {
    const block = this.#queue[0];
    if (!block) this.#wait = CUSHION;
    if (!block || this.#wait-- > 0) return;
    this.#peak = Math.max(1, this.#peak * RELEASE);
    for (let channel = 0; channel < output.length; channel++) {
      const sample = Math.max(-MAX_PEAK, Math.min(MAX_PEAK, block[channel][this.#played] || 0));
      this.#peak = Math.max(this.#peak, Math.abs(sample));
      output[channel][at] = sample / this.#peak;
    }
    if (++this.#played < block[0].length) return;
    this.#played = 0;
    this.#queue.shift();
  }

  process([input]: Float32Array[][], [output]: Float32Array[][]): boolean {
    for (let at = 0; at < output[0].length; at++) {
      this.#hear(input[0]?.[at] ?? 0);
      this.#play(output, at);
    }
    return true;
  }
}

registerProcessor("sound-card", SoundCard);
