// Reads what is offered for an input, and works out the sizes at which the program takes it.

import { expose, transfer } from "comlink";
import {
  converted,
  type FullCompiler,
  messageOf,
  NestlingError,
  openProgram,
  showShape,
  type Tensor,
  type TensorType,
  tableAs,
} from "../../../js/playground.ts";
import { load, loading } from "../engine/compiler.ts";
import type { Request, Sizes } from "../engine/protocol.ts";
import { typeText } from "../ui/format.ts";
import { ARCHIVE_READERS, type Choice, type FileOffer, type Reading, readFile } from "./files.ts";
import { type Archive, kindOf } from "./kinds.ts";
import { type PictureSize, pictureSizeOf, TooManyPixels } from "./picture.ts";
import { type Shapes, type ShapesAt, solveSizes } from "./sizes.ts";
import type { TablePreview } from "./table.ts";
import { readTyped } from "./typed.ts";

/** A file, typed values, or data that was read before. */
export type Offer = FileOffer | { text: string } | Omit<Reading, "name">;

export interface Refusal {
  message: string;
  hint: string | null;
  /** A size at which the picture would fit. */
  scaled?: PictureSize;
}

type Details = { table?: TablePreview; isPicture?: boolean };
type Outcome = { readings: Reading[]; sizes: Sizes } | { choice: Choice } | { refusal: Refusal };
export type Answer = Outcome & Details;

const MAX_DECLARATION_LINES = 200;

function orNull<T>(attempt: () => T): T | null {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof NestlingError) return null;
    throw error;
  }
}

/** Sizes are tried on the first lines that declare the inputs, since the stages below may refuse all but the right ones. */
function declaredShapes(compiler: FullCompiler, { source, sizes }: Request, names: string[]): ShapesAt {
  const shapesIn = (text: string): ShapesAt => {
    const program = orNull(() => openProgram(compiler, text));
    return (sizes) => program && orNull(() => program.describe({ sizes }).inputs);
  };
  const lines = source.split("\n", MAX_DECLARATION_LINES);
  for (let count = 1; count < lines.length; count++) {
    const shapesAt = shapesIn(`${lines.slice(0, count).join("\n")}\noutput only_shapes = 0`);
    const inputs = shapesAt(sizes);
    if (inputs && names.every((name) => Object.hasOwn(inputs, name))) return shapesAt;
  }
  return shapesIn(source);
}

function expectFit(name: string, tensor: Tensor, type: TensorType) {
  if (tensor.shape.length !== type.shape.length) {
    const found = tensor.shape.length === 0 ? "it is one number" : `its shape is ${showShape(tensor.shape)}`;
    throw new NestlingError("shape", `${found}, but ${name} is ${typeText(type)}, with another count of axes`);
  }
  converted(name, tensor, type.dtype);
}

function refusalOf(error: unknown): Refusal {
  if (error instanceof NestlingError) return { message: error.reason, hint: error.hint ?? null };
  return { message: messageOf(error), hint: null, scaled: error instanceof TooManyPixels ? error.scaled : undefined };
}

const reader = {
  load,

  /** The names of an archive's arrays, or none if it cannot be read. */
  async arraysOf(file: File, kind: Archive): Promise<string[]> {
    const bytes = await file.arrayBuffer();
    return Object.keys(orNull(() => ARCHIVE_READERS[kind](bytes)) ?? {});
  },

  /** `held` has the shapes of the inputs that have data, which must go on fitting. */
  async read(request: Request, name: string, offer: Offer, held: Shapes): Promise<Answer> {
    const details: Details = {};
    try {
      const compiler = await loading;
      const { inputs } = openProgram(compiler, request.source).describe({ sizes: request.sizes });
      const type = inputs[name];
      let readings: Reading[] | Choice;
      if ("file" in offer) {
        const kind = await kindOf(offer.file);
        details.isPicture = kind === "picture";
        readings = await readFile(offer, kind, name, inputs, (table) => Object.assign(details, { table }));
      } else if ("text" in offer) {
        const { tensor, isTable } = readTyped(name, offer.text, type.dtype);
        readings = [{ name, tensor: isTable ? tableAs(tensor, type.shape.length) : tensor, remark: null }];
      } else {
        readings = [{ name, ...offer }];
      }
      if ("noun" in readings) return { choice: readings, ...details };
      for (const reading of readings) expectFit(reading.name, reading.tensor, inputs[reading.name]);

      const shapes = new Map([...held, ...readings.map(({ name, tensor }) => [name, tensor.shape] as const)]);
      const shapesAt = declaredShapes(compiler, request, [...shapes.keys()]);
      const { sizes, miss } = solveSizes(shapesAt, request.sizes, shapes);
      if (miss) {
        const scaled = details.isPicture ? pictureSizeOf(name, type, shapesAt(sizes)?.[name].shape) : undefined;
        return { refusal: { ...refusalOf(miss), scaled }, ...details };
      }
      compiler.check({ source: request.source, sizes, shapes: Object.fromEntries(shapes) });
      const buffers = readings.map(({ tensor }) => tensor.data.buffer as ArrayBuffer);
      return transfer({ readings, sizes, ...details }, buffers);
    } catch (error) {
      return { refusal: refusalOf(error), ...details };
    }
  },
};

export type Reader = typeof reader;

expose(reader);
