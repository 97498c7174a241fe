// Holds the kernel of a live program, and with it the state, from one frame to the next.
//
// The page asks for each frame, which is one run. While the microphone or the speakers are on, the sound card sets the
// pace instead: each block of samples is a run, and a frame only shows the latest.

import { expose, transfer } from "comlink";
import { bytesOf, converted, fillInputs, type Kernel, type Tensor } from "../../../js/playground.ts";
import { load } from "../engine/compiler.ts";
import { inputsFor, provide } from "../engine/inputs.ts";
import { buildKernel, isResizable, outputsOf, resizeFor } from "../engine/kernels.ts";
import type { Request } from "../engine/protocol.ts";
import { valuesOf } from "../engine/tensor.ts";
import type { Bindings, Link } from "./bindings.ts";
import { type Brush, type CameraPicture, fillFromCamera, type Painted, paintFrame } from "./pixels.ts";
import { sliderRange } from "./ranges.ts";
import { appendSamples, Blocks, layoutOfSound, type Stereo, stereoOf } from "./sound.ts";

export interface FrameRequest {
  /** Of the sliders and switches that have been moved. */
  values: ReadonlyMap<string, number>;
  pointer: [x: number, y: number, pressed: number];
  picture: CameraPicture | null;
  /** The seconds by which the clock moves on after this run, or null to make no run. */
  seconds: number | null;
  /** Null if nothing is drawn. */
  brush: Brush | null;
  spare: ArrayBuffer | null;
}

export interface Frame {
  /** Since the last reset. */
  runs: number;
  kernelMilliseconds: number;
  /** The rest of the time that the worker spent on the frame. */
  otherMilliseconds: number;
  painted: Painted | null;
  /** The values of an output with one axis. */
  line: Float64Array | null;
  /** The outputs with no axes. */
  numbers: [name: string, value: number | bigint][];
}

interface Loaded {
  request: Request;
  kernel: Kernel;
  bindings: Bindings;
  /** What the sliders last wrote. Touching a fixed input makes the kernel prepare again, so only changes are written. */
  written: Map<string, number>;
}

let loaded: Loaded | undefined;
let [runs, clock, kernelMilliseconds] = [0, 0, 0];
/** What a run for the sound card threw, until the next frame reports it. */
let soundFailure: unknown;

function present(): Loaded {
  if (!loaded) throw new Error("no program has been opened");
  return loaded;
}

const boundTo = (link: Link) => [...present().bindings].flatMap(([name, bound]) => (bound === link ? name : []));

function run(seconds: number) {
  const { kernel } = present();
  for (const name of boundTo("clock")) kernel.inputs[name].data[0] = clock;
  const start = performance.now();
  kernel.run();
  kernelMilliseconds = performance.now() - start;
  runs++;
  clock += seconds;
}

function copyMatching(from: Record<string, Tensor>, to: Record<string, Tensor>) {
  for (const [name, { dtype, shape, data }] of Object.entries(to)) {
    const old = Object.hasOwn(from, name) ? from[name] : undefined;
    if (old?.dtype === dtype && old.shape.join() === shape.join()) bytesOf(data).set(bytesOf(old.data));
  }
}

function setValues({ values, pointer }: FrameRequest) {
  const { kernel, written, bindings } = present();
  for (const [name, value] of values) {
    if (written.get(name) === value || bindings.has(name) || !Object.hasOwn(kernel.inputs, name)) continue;
    const given = { dtype: "f64", shape: [], data: Float64Array.of(value) } as const;
    fillInputs(kernel, { [name]: converted(name, given, kernel.inputs[name].dtype) });
    written.set(name, value);
  }
  for (const name of boundTo("pointer")) {
    const data = kernel.inputs[name].data as Float32Array;
    data.set(pointer.slice(0, data.length));
  }
}

function runBlocks(blocks: Blocks, chunk: Float32Array, sampleRate: number, isHeard: boolean): Stereo[] {
  const { kernel } = present();
  const [heard, [played]] = [boundTo("microphone"), boundTo("speakers")];
  if (!played && heard.length === 0) return [];
  const { length } = layoutOfSound((played ? kernel.outputs[played] : kernel.inputs[heard[0]]).shape);
  const sounds: Stereo[] = [];
  for (const block of blocks.complete(chunk, length)) {
    for (const name of isHeard ? heard : []) appendSamples(kernel.inputs[name], block);
    run(length / sampleRate);
    if (played) sounds.push(stereoOf(kernel.outputs[played]));
  }
  return sounds;
}

let soundCard: MessagePort | undefined;

const player = {
  load,
  provide,
  sliderRange,

  /** Each state that the new kernel has with the same name, dtype and shape keeps its value. */
  async open(request: Request, bindings: Bindings) {
    const { tensors } = await inputsFor(request);
    const old = loaded;
    const kernel = old && isResizable(old.request, request) ? old.kernel : await buildKernel(request);
    const isNew = kernel !== old?.kernel;
    try {
      if (!isNew) resizeFor(kernel, request);
      fillInputs(kernel, Object.fromEntries(tensors));
      if (isNew && old && runs > 0) {
        // A state can be restored only after the run that gives it its first value.
        kernel.run();
        copyMatching(old.kernel.state, kernel.state);
        copyMatching(old.kernel.outputs, kernel.outputs);
      }
    } catch (error) {
      if (isNew) kernel.dispose();
      throw error;
    }
    if (isNew) old?.kernel.dispose();
    loaded = { request, kernel, bindings, written: new Map() };
  },

  reset() {
    loaded?.kernel.reset();
    [runs, clock, soundFailure] = [0, 0, undefined];
  },

  async frame(wanted: FrameRequest): Promise<Frame> {
    const start = performance.now();
    const { picture, seconds, brush, spare } = wanted;
    const { kernel } = present();
    try {
      if (soundFailure) throw soundFailure;
      setValues(wanted);
      if (picture) for (const name of boundTo("camera")) await fillFromCamera(name, kernel.inputs[name], picture);
    } finally {
      picture?.close();
    }
    if (seconds !== null) run(seconds);
    const shown = brush && Object.hasOwn(kernel.outputs, brush.output) ? kernel.outputs[brush.output] : undefined;
    const isDrawn = brush && shown?.shape.length === brush.cell.length && shown.data.length > 0;
    const painted = isDrawn && shown.shape.length > 1 ? await paintFrame(shown, brush, spare) : null;
    const line = isDrawn && shown.shape.length === 1 ? Float64Array.from(valuesOf(shown), Number) : null;
    const numbers = Object.entries(kernel.outputs)
      .filter(([, { shape }]) => shape.length === 0)
      .map(([name, tensor]): Frame["numbers"][0] => [name, valuesOf(tensor)[0]]);
    const otherMilliseconds = performance.now() - start - (seconds === null ? 0 : kernelMilliseconds);
    return transfer(
      { runs, kernelMilliseconds, otherMilliseconds, painted, line, numbers },
      painted ? [painted.pixels.buffer] : [],
    );
  },

  outputs: () => outputsOf(present().kernel),

  /** `port` leads to the AudioWorklet. Unless `isHeard`, the microphone is off, and its inputs keep their values. */
  connect(port: MessagePort, sampleRate: number, isHeard: boolean) {
    const blocks = new Blocks();
    soundCard?.close();
    soundCard = port;
    port.onmessage = ({ data: chunk }: MessageEvent<Float32Array>) => {
      let sounds: Stereo[] = [];
      try {
        if (!soundFailure) sounds = runBlocks(blocks, chunk, sampleRate, isHeard);
      } catch (error) {
        soundFailure = error;
      }
      port.postMessage(sounds);
    };
  },

  disconnect: () => soundCard?.close(),
};

export type Player = typeof player;

expose(player);
