// Play, Pause, Step and Reset.
//
// The kernel and its state live in a worker. Everything that is asked of it waits its turn in one queue, so a new
// schedule takes over between two frames. While the program plays, `Screen` draws each frame. Once it pauses, the
// outputs are fetched whole, and Output shows them as it shows any result.

import { batch, computed, effect, signal, untracked } from "@preact/signals";
import { transfer } from "comlink";
import { matrixPlane, picturePlane, type ShownTensor } from "../engine/tensor.ts";
import { Stoppable, Stopped } from "../engine/workers.ts";
import { opened } from "../share/session.ts";
import { withoutSchedule } from "../source/edits.ts";
import { given } from "../state/data.ts";
import { isPlaying } from "../state/live.ts";
import type { Version } from "../state/program.ts";
import { isStale, result } from "../state/run.ts";
import { type Device, readBindings } from "./bindings.ts";
import { cameraPicture, devices, isOn, nextMoment, soundLine, turnOff, turnOn } from "./devices.ts";
import type { Brush } from "./pixels.ts";
import type { Frame, FrameRequest, Player } from "./player.worker.ts";

const STEP_SECONDS = 1 / 60;
/** A faster screen would speed a simulation up. */
const MIN_FRAME_MILLISECONDS = 12;
/** The clock does not leap when the page comes back from the background. */
const MAX_FRAME_SECONDS = 0.25;
const RATE_MILLISECONDS = 500;
/** Pause waits this long for a run to end. Then it ends the worker, and the state with it. */
const PATIENCE_MILLISECONDS = 3000;

export const player = new Stoppable<Player>(
  () => new Worker(new URL("./player.worker.ts", import.meta.url), { type: "module" }),
  { takesData: true },
);

/** The version that is played. It has run once, so one that fails or never ends is not taken up. */
export const version = computed(() => result.value?.version);

const versionAtOpening = signal<Version | undefined>(undefined);

/** Whether the result is still that of the program which was left. */
export const isLeftOver = computed(() => isStale.value && version.value === versionAtOpening.value);

export const bound = computed(() =>
  readBindings(version.value?.request.source ?? "", version.value?.compiled.tensors ?? []),
);

export const hasState = computed(() => version.value?.compiled.tensors.some(({ role }) => role === "state") ?? false);

/** Whether one run can differ from the last by itself, so that there is something to play. */
export const moves = computed(() => hasState.value || bound.value.bindings.size > 0);

export const values = signal<ReadonlyMap<string, number>>(new Map());
export const pointer = { x: 0, y: 0, isPressed: false, wasPressed: false };

/** The outputs at the last pause. Null until the controls are first used. */
export const paused = signal<{ version: Version; outputs: ShownTensor[] } | null>(null);
export const progress = signal<Pick<Frame, "runs" | "numbers"> | null>(null);
export const rate = signal<{ frames: number; kernel: number; page: number } | null>(null);
export const problem = signal<string | null>(null);

export interface Screen {
  brush(): Brush;
  draw(frame: Frame): void;
}

export const screen: { current: Screen | null } = { current: null };

let loaded: Version | undefined;
let spare: ArrayBuffer | null = null;
let queue: Promise<unknown> = Promise.resolve();
/** Counts the programs that were left, so that what was asked for one is never done to the next. */
let programs = 0;
/** Counts the plays, so that a loop that has not yet noticed its pause ends even if another has begun. */
let plays = 0;

function inTurn(task: () => Promise<void>): Promise<unknown> {
  const program = programs;
  queue = queue
    .then(() => (program === programs ? task() : undefined))
    .catch((error: Error) => {
      if (error instanceof Stopped) loaded = undefined;
      if (program !== programs) return;
      isPlaying.value = false;
      problem.value =
        error instanceof Stopped
          ? "A run took too long and was stopped, so the state starts anew."
          : `The run failed: ${error.message.split("\n")[0]}. Reset starts anew.`;
      if (!(error instanceof Stopped)) void player.ask((worker) => worker.disconnect()).catch(() => {});
    });
  return queue;
}

async function load() {
  const wanted = version.peek();
  if (!wanted || wanted === loaded) return;
  await player.ask((worker) => worker.open(wanted.request, bound.peek().bindings));
  loaded = wanted;
}

/** `seconds` is null for a frame that makes no run. The page's own work is added to `otherMilliseconds`. */
async function makeFrame(seconds: number | null, drawn: Screen | null): Promise<Frame> {
  await load();
  const start = performance.now();
  const picture = await cameraPicture();
  const request: FrameRequest = {
    values: values.peek(),
    pointer: [pointer.x, pointer.y, Number(pointer.isPressed || pointer.wasPressed)],
    picture,
    seconds,
    brush: drawn?.brush() ?? null,
    spare,
  };
  const moved = [picture, spare].filter((item) => item !== null);
  // A click may begin and end between two frames.
  pointer.wasPressed = false;
  spare = null;
  const answer = player.ask((worker) => worker.frame(transfer(request, moved)));
  const asking = performance.now() - start;
  const frame = await answer;
  const answered = performance.now();
  drawn?.draw(frame);
  spare = frame.painted?.pixels.buffer ?? null;
  return { ...frame, otherMilliseconds: asking + frame.otherMilliseconds + performance.now() - answered };
}

async function showStill(seconds: number | null) {
  let frame = await makeFrame(seconds, null);
  if (frame.runs === 0) frame = await makeFrame(STEP_SECONDS, null);
  const outputs = await player.ask((worker) => worker.outputs());
  batch(() => {
    progress.value = frame;
    paused.value = loaded ? { version: loaded, outputs } : null;
  });
}

const hasSound = () => isOn("microphone") || isOn("speakers");

async function connectSound() {
  await load();
  const line = isPlaying.peek() ? await soundLine() : null;
  if (!line) return player.ask((worker) => worker.disconnect());
  await player.ask((worker) => worker.connect(transfer(line.port, [line.port]), line.sampleRate, isOn("microphone")));
}

const median = (numbers: number[]) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

export async function play() {
  if (isPlaying.peek()) return;
  const own = ++plays;
  const goesOn = () => own === plays && isPlaying.peek();
  batch(() => {
    isPlaying.value = true;
    problem.value = null;
    rate.value = null;
  });
  await inTurn(connectSound);
  let [last, since] = [performance.now() - 1000 * STEP_SECONDS, performance.now()];
  let times: { kernel: number; page: number }[] = [];
  async function playFrame() {
    if (!goesOn()) return;
    const start = performance.now();
    const seconds = hasSound() ? null : Math.min((start - last) / 1000, MAX_FRAME_SECONDS);
    last = start;
    const frame = await makeFrame(seconds, screen.current);
    const end = performance.now();
    times.push({ kernel: frame.kernelMilliseconds, page: frame.otherMilliseconds });
    if (end - since < RATE_MILLISECONDS) return;
    batch(() => {
      progress.value = frame;
      rate.value = {
        frames: (1000 * times.length) / (end - since),
        kernel: median(times.map((time) => time.kernel)),
        page: median(times.map((time) => time.page)),
      };
    });
    [times, since] = [[], end];
  }
  while (goesOn()) {
    await nextMoment();
    if (performance.now() - last >= MIN_FRAME_MILLISECONDS) await inTurn(playFrame);
  }
}

/** True from Pause until the outputs have arrived, so that the last frame stays on the screen meanwhile. */
export const isPausing = signal(false);

export async function pause() {
  if (!isPlaying.peek()) return;
  batch(() => {
    isPlaying.value = false;
    isPausing.value = true;
  });
  void player.settle(PATIENCE_MILLISECONDS);
  await inTurn(async () => {
    if (!loaded) return;
    await connectSound();
    await showStill(null);
  });
  isPausing.value = false;
}

export function step() {
  problem.value = null;
  void (isPlaying.peek() ? pause() : inTurn(() => showStill(STEP_SECONDS)));
}

export function reset() {
  problem.value = null;
  void inTurn(async () => {
    await player.ask((worker) => worker.reset());
    if (!isPlaying.peek()) await showStill(STEP_SECONDS);
  });
}

let isRefreshWaiting = false;

/** A program with no state shows the change at once. One with state shows it in its next run. */
export function setValue(name: string, value: number) {
  values.value = new Map(values.peek()).set(name, value);
  if (isPlaying.peek() || hasState.peek() || isRefreshWaiting) return;
  isRefreshWaiting = true;
  void inTurn(() => {
    isRefreshWaiting = false;
    problem.value = null;
    return showStill(0);
  });
}

function cameraSize() {
  const { bindings } = bound.peek();
  const input = version.peek()?.compiled.tensors.find(({ name }) => bindings.get(name) === "camera");
  if (!input) return undefined;
  const { row, column } = picturePlane(input.shape) ?? matrixPlane(input.shape);
  return { width: input.shape[column], height: input.shape[row] };
}

export async function toggleDevice(device: Device) {
  problem.value = null;
  try {
    if (devices.peek().has(device)) turnOff(device);
    else if (await turnOn(device, cameraSize())) void play();
  } catch (error) {
    problem.value = (error as Error).message;
  }
}

/** Whatever is out of sight neither runs nor listens. */
export function leave() {
  for (const device of devices.peek().keys()) turnOff(device);
  void pause();
  // With no kernel, there is no state to lose.
  if (!loaded) player.rest();
}

// Everything below follows the rest of the page.

const soundDevices = computed(() => [isOn("microphone"), isOn("speakers")].join());
soundDevices.subscribe(() => void (isPlaying.peek() && inTurn(connectSound)));

let lastOpened = opened.peek();
opened.subscribe((next) => {
  if (next === lastOpened) return;
  lastOpened = next;
  versionAtOpening.value = version.peek();
  programs++;
  player.stop();
  loaded = undefined;
  isRefreshWaiting = false;
  Object.assign(pointer, { x: 0, y: 0, isPressed: false, wasPressed: false });
  batch(() => {
    isPlaying.value = false;
    values.value = new Map();
    paused.value = progress.value = rate.value = problem.value = null;
  });
  leave();
});

// New data for an input replaces what its slider said.
let lastGiven = given.peek();
given.subscribe((next) => {
  values.value = new Map([...values.peek()].filter(([name]) => next.get(name) === lastGiven.get(name)));
  lastGiven = next;
});

const meaningOf = ({ request }: Version) =>
  JSON.stringify([withoutSchedule(request.source), request.sizes, request.data]);

function follow(next: Version) {
  const links = [...bound.peek().bindings.values()];
  for (const device of devices.peek().keys()) if (!links.includes(device)) turnOff(device);
  const isScalar = (name: string) =>
    next.compiled.tensors.some((tensor) => tensor.name === name && tensor.role === "input" && !tensor.shape.length);
  values.value = new Map([...values.peek()].filter(([name]) => isScalar(name)));
  const still = paused.peek();
  if (isPlaying.peek()) return void (moves.peek() || pause());
  // What a failed run leaves in the state is of no use to the mended program.
  if (problem.peek() || (still && meaningOf(still.version) !== meaningOf(next))) reset();
  else if (still) paused.value = { ...still, version: next };
}

effect(() => {
  const next = version.value;
  if (next) untracked(() => follow(next));
});
