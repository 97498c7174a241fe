// Where dropped files go: a program or a lesson is opened, and data goes to the one input that can be meant, or the page asks.

import { effect } from "@preact/signals";
import { NestlingError } from "../../../js/playground.ts";
import type { TensorInfo } from "../engine/protocol.ts";
import { openFile } from "../share/session.ts";
import { isLessonFile } from "../share/text.ts";
import { warn } from "../shell/notice.ts";
import { editing, inputsOf, unplaced } from "./editing.ts";
import { isArchive, kindOf } from "./kinds.ts";
import { awaited, compiled, offer, reader } from "./offers.ts";

const DECLARATIONS = {
  picture: "input I: u8[H, W, 3]",
  table: "input T: f32[R, C]",
  npy: "input X: f32[N]",
  npz: "input X: f32[N]",
  safetensors: "input X: f32[N]",
};

const isProgram = (file: File) => /\.nest$/i.test(file.name) || isLessonFile(file.name);

/** The input that has the file's name, as `A` has that of `a.npy`. */
function namesake(file: File, inputs: TensorInfo[]): TensorInfo | undefined {
  const stem = file.name.replace(/\.\w+$/, "");
  return (
    inputs.find(({ name }) => name === stem) ?? inputs.find(({ name }) => name.toLowerCase() === stem.toLowerCase())
  );
}

async function takersOf(file: File, inputs: TensorInfo[]): Promise<TensorInfo[]> {
  const kind = await kindOf(file);
  if (inputs.length === 0) {
    throw new NestlingError("input", "the program has no input", { hint: `declare one, as in ${DECLARATIONS[kind]}` });
  }
  const arrays = isArchive(kind) && inputs.length > 1 ? await reader.ask((worker) => worker.arraysOf(file, kind)) : [];
  const named = inputs.find(({ name }) => arrays.includes(name)) ?? namesake(file, inputs);
  if (named) return [named];
  const [lowest, highest] = kind === "picture" ? [2, 4] : kind === "table" ? [1, 2] : [1, Infinity];
  const fitting = inputs.filter(({ shape }) => lowest <= shape.length && shape.length <= highest);
  return fitting.length > 0 ? fitting : inputs;
}

function ask(file: File, inputs: TensorInfo[]): Promise<string | undefined> {
  return new Promise((resolve) => {
    const onAnswer = (name: string | undefined) => {
      unplaced.value = null;
      resolve(name);
    };
    unplaced.value = { file, inputs, onAnswer };
  });
}

const dialogClosed = () =>
  new Promise<void>((resolve) => {
    effect(function () {
      if (editing.value) return;
      resolve();
      this.dispose();
    });
  });

async function place(file: File, inputs: TensorInfo[]): Promise<string | undefined> {
  try {
    const takers = await takersOf(file, inputs);
    return takers.length === 1 ? takers[0].name : await ask(file, takers);
  } catch (error) {
    const { reason, hint } = error instanceof NestlingError ? error : { reason: String(error), hint: undefined };
    warn(`${file.name} was not used: ${reason}${hint ? `; ${hint}` : ""}.`);
    return undefined;
  }
}

/** `target` is the input on which the files were dropped, if any. */
export async function takeFiles(files: File[], target?: string) {
  const [programs, data] = [files.filter(isProgram), files.filter((file) => !isProgram(file))];
  for (const file of programs) await openFile(file);
  if (data.length === 0) return;
  if (target !== undefined && files.length === 1) return offer(target, { file: data[0] });

  const version = await compiled();
  if (!version) return warn(`${data[0].name} was not used: the program has an error, so its inputs are not known.`);
  editing.value = null;
  const placed = new Map<string, File>();
  for (const file of data) {
    const free = inputsOf(version).filter(({ name }) => !placed.has(name));
    if (placed.size > 0 && free.length === 0) {
      warn(`${file.name} was not used: there are more files than inputs.`);
      break;
    }
    const name = await place(file, free);
    if (name !== undefined) placed.set(name, file);
  }
  for (const name of placed.keys()) awaited.add(name);
  for (const [name, file] of placed) {
    await dialogClosed();
    await offer(name, { file });
    awaited.delete(name);
  }
}
