// What a worker puts in a program's inputs: the user's data where that fits, and samples elsewhere.

import {
  bytesOf,
  converted,
  NestlingError,
  openProgram,
  sampleInputs,
  showShape,
  type Tensor,
} from "../../../js/playground.ts";
import { withoutSchedule } from "../source/edits.ts";
import { loading } from "./compiler.ts";
import type { Request } from "./protocol.ts";

export interface Inputs {
  tensors: Map<string, Tensor>;
  /** Why the data that was given for an input is not in use. */
  setAside: Map<string, string>;
}

let given = new Map<string, Tensor>();

/** The inputs of the last two programs, newest first. They are reused if only the schedule has changed. */
let recent: { key: string; inputs: Inputs }[] = [];

export function provide(tensors: Map<string, Tensor>) {
  given = tensors;
  recent = [];
}

async function fitting({ source, sizes }: Request): Promise<Inputs & { names: string[] }> {
  const ports = (await loading).check({ source, sizes, shapes: {} }).ports.filter(({ input }) => input);
  const [tensors, setAside] = [new Map<string, Tensor>(), new Map<string, string>()];
  for (const { name, dtype, shape } of ports) {
    const tensor = given.get(name);
    try {
      if (tensor?.shape.join() === shape.join()) tensors.set(name, converted(name, tensor, dtype));
      else if (tensor) setAside.set(name, `its shape is ${showShape(tensor.shape)}`);
    } catch (error) {
      if (!(error instanceof NestlingError)) throw error;
      setAside.set(name, error.reason);
    }
  }
  return { tensors, setAside, names: ports.map(({ name }) => name) };
}

/** The user's data that fits the request, as the compiler's own runs of a nest take it. */
export async function givenBytes(request: Request): Promise<Record<string, Uint8Array>> {
  return given.size === 0 ? {} : bytesByName((await fitting(request)).tensors);
}

export const bytesByName = (tensors: Inputs["tensors"]) =>
  Object.fromEntries([...tensors].map(([name, { data }]) => [name, bytesOf(data)]));

export const usesGiven = ({ tensors, setAside }: Inputs) =>
  [...given.keys()].some((name) => tensors.has(name) && !setAside.has(name));

async function gather(request: Request): Promise<Inputs> {
  const { tensors, setAside, names } = await fitting(request);
  const program = openProgram(await loading, request.source);
  const missing = names.filter((name) => !tensors.has(name));
  const samples = sampleInputs(program, { sizes: request.sizes, names: missing });
  return { tensors: new Map(names.map((name) => [name, tensors.get(name) ?? samples[name]])), setAside };
}

export async function inputsFor(request: Request): Promise<Inputs> {
  const key = JSON.stringify([withoutSchedule(request.source), request.sizes]);
  const entry = recent.find((other) => other.key === key) ?? { key, inputs: await gather(request) };
  recent = [entry, ...recent.filter((other) => other !== entry)].slice(0, 2);
  return entry.inputs;
}
