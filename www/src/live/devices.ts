// The camera, the microphone and the speakers. Each is opened only by a click on its button.

import { signal } from "@preact/signals";
import worklet from "./audio.worker.ts?worker&url";
import type { Device } from "./bindings.ts";
import type { CameraPicture } from "./pixels.ts";

const SAMPLE_RATE = 48_000;
const QUIET = 0.1;
export const MAX_VOLUME = 0.5;
const FADE_SECONDS = 0.1;
/** A camera that has stalled must not stall the controls. */
const CAMERA_PATIENCE_MILLISECONDS = 200;

/** The devices that are on, or are being asked for. */
export const devices = signal<ReadonlyMap<Device, "asking" | "on">>(new Map());
export const volume = signal(QUIET);
export const isOn = (device: Device) => devices.value.get(device) === "on";

interface SoundCard {
  context: AudioContext;
  node: Promise<AudioWorkletNode>;
  gain: GainNode;
}

let video: HTMLVideoElement | null = null;
let soundCard: SoundCard | null = null;
/** Aborting one closes its device, also while it is still being opened. */
const openings = new Map<Device, AbortController>();

function openSoundCard(): SoundCard {
  const context = new AudioContext({ sampleRate: SAMPLE_RATE });
  const gain = new GainNode(context, { gain: 0 });
  gain.connect(context.destination);
  const node = context.audioWorklet.addModule(worklet).then(() => {
    const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
    const made = new AudioWorkletNode(context, "sound-card", { ...mono, outputChannelCount: [2] });
    made.connect(gain);
    return made;
  });
  // Whoever needs the node reports the failure.
  node.catch(() => {});
  return { context, node, gain };
}

function setStatus(device: Device, status: "asking" | "on" | null) {
  const next = new Map(devices.peek());
  if (status) next.set(device, status);
  else next.delete(device);
  devices.value = next;
  if (!next.has("microphone") && !next.has("speakers")) {
    void soundCard?.context.close();
    soundCard = null;
  }
  setVolume(volume.peek());
}

export function setVolume(level: number) {
  volume.value = level;
  const target = devices.peek().get("speakers") === "on" ? level : 0;
  soundCard?.gain.gain.setTargetAtTime(target, soundCard.context.currentTime, FADE_SECONDS);
}

export function turnOff(device: Device) {
  openings.get(device)?.abort();
  openings.delete(device);
  if (device === "speakers") volume.value = QUIET;
  setStatus(device, null);
}

async function capture(device: Device, constraints: MediaStreamConstraints, signal: AbortSignal) {
  const stream = await navigator.mediaDevices.getUserMedia(constraints);
  const stop = () => {
    for (const track of stream.getTracks()) track.stop();
  };
  if (signal.aborted) stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);
  // It was unplugged, or the permission was taken back.
  for (const track of stream.getTracks()) track.addEventListener("ended", () => turnOff(device));
  return stream;
}

async function openCamera(size: { width: number; height: number } | undefined, signal: AbortSignal) {
  const srcObject = await capture("camera", { video: { ...size, facingMode: "user" } }, signal);
  video = Object.assign(document.createElement("video"), { srcObject, muted: true, playsInline: true });
  await video.play();
}

async function openSound(device: Device, signal: AbortSignal) {
  // A browser lets sound start only during the click, so the context is made before anything is awaited.
  soundCard ??= openSoundCard();
  const { context, node } = soundCard;
  if (device === "speakers") return void (await node);
  // Those two are made for speech, and would remove a steady tone.
  const stream = await capture(device, { audio: { noiseSuppression: false, autoGainControl: false } }, signal);
  const source = context.createMediaStreamSource(stream);
  signal.addEventListener("abort", () => source.disconnect());
  source.connect(await node);
}

const REASONS: Record<string, string | undefined> = {
  NotAllowedError: "the browser was not allowed to use it",
  NotFoundError: "none was found",
  NotReadableError: "another program may be using it",
};

/** Resolves to whether the device is on. It is not if it was turned off again meanwhile. */
export async function turnOn(device: Device, size?: { width: number; height: number }): Promise<boolean> {
  const opening = new AbortController();
  openings.set(device, opening);
  setStatus(device, "asking");
  try {
    if (!isSecureContext) throw new Error("a page needs HTTPS for that");
    await (device === "camera" ? openCamera(size, opening.signal) : openSound(device, opening.signal));
  } catch (error) {
    if (opening.signal.aborted) return false;
    turnOff(device);
    const { name, message } = error as Error;
    throw new Error(`The ${device} could not be turned on: ${REASONS[name] ?? message}.`);
  }
  if (!opening.signal.aborted) setStatus(device, "on");
  return !opening.signal.aborted;
}

/** A new line to the AudioWorklet, which replaces its last. Null if no sound is on. */
export async function soundLine(): Promise<{ port: MessagePort; sampleRate: number } | null> {
  if (!soundCard || !(isOn("microphone") || isOn("speakers"))) return null;
  const { context, node } = soundCard;
  const { port1, port2 } = new MessageChannel();
  (await node).port.postMessage(null, [port1]);
  return { port: port2, sampleRate: context.sampleRate };
}

/** Resolves when there is something new to show: at the camera's next picture, or else at the screen's next refresh. */
export function nextMoment(): Promise<unknown> {
  return new Promise((resolve) => {
    if (!isOn("camera") || !video?.requestVideoFrameCallback) return void requestAnimationFrame(resolve);
    video.requestVideoFrameCallback(resolve);
    setTimeout(() => requestAnimationFrame(resolve), CAMERA_PATIENCE_MILLISECONDS);
  });
}

export async function cameraPicture(): Promise<CameraPicture | null> {
  if (!isOn("camera") || !video || video.readyState < video.HAVE_CURRENT_DATA) return null;
  return "VideoFrame" in globalThis ? new VideoFrame(video) : createImageBitmap(video);
}
