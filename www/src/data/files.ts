// A file as tensors for a program's inputs.

import {
  type CsvOptions,
  copyOf,
  NestlingError,
  readNpy,
  readNpz,
  readSafetensors,
  type Tensor,
  type TensorType,
} from "../../../js/playground.ts";
import { bytesText } from "../ui/format.ts";
import { isArchive, type Kind } from "./kinds.ts";
import { decodePicture, type PictureSize, pictureTensor } from "./picture.ts";
import { readTable, type TablePreview } from "./table.ts";

const MAX_BYTES = { table: 64 << 20, other: 512 << 20 };

export const ARCHIVE_READERS = { npz: readNpz, safetensors: readSafetensors };

export interface FileOffer {
  file: File;
  /** Which array of an archive. */
  array?: string;
  /** Which columns of a table, counted from 0. */
  columns?: number[];
  csv?: CsvOptions;
  /** The size to which a picture is scaled. */
  scaled?: PictureSize;
}

export interface Reading {
  name: string;
  tensor: Tensor;
  remark: string | null;
}

/** A file has several parts that the input could take. */
export interface Choice {
  noun: "array" | "column";
  names: string[];
}

/** Where an archive has an array of this input's name, it fills every input that it names. */
function fromArchive(
  arrays: Record<string, Tensor>,
  chosen: string | undefined,
  name: string,
  inputs: string[],
): Reading[] | Choice {
  const names = Object.keys(arrays);
  // A view would take the whole file along wherever it is sent or saved.
  const reading = (input: string, array: string) => ({
    name: input,
    tensor: copyOf(arrays[array]),
    remark: `array ${array}`,
  });
  if (names.length === 0) throw new NestlingError("input", "it holds no array");
  if (chosen === undefined && names.includes(name))
    return inputs.filter((input) => names.includes(input)).map((input) => reading(input, input));
  return chosen === undefined && names.length > 1 ? { noun: "array", names } : [reading(name, chosen ?? names[0])];
}

/** `onPreview` is told how much of a table has been read, so that a refusal can show it too. */
export async function readFile(
  offer: FileOffer,
  kind: Kind,
  name: string,
  inputs: Record<string, TensorType>,
  onPreview: (preview: TablePreview) => void,
): Promise<Reading[] | Choice> {
  const { file } = offer;
  const max = kind === "table" ? MAX_BYTES.table : MAX_BYTES.other;
  if (file.size > max)
    throw new NestlingError("limit", `it has ${bytesText(file.size)}; the limit for its kind is ${bytesText(max)}`);
  if (kind === "picture") {
    const { tensor, remark } = pictureTensor(name, await decodePicture(file, offer.scaled), inputs[name]);
    return [{ name, tensor, remark: offer.scaled ? `scaled; ${remark}` : remark }];
  }
  const bytes = await file.arrayBuffer();
  if (kind === "npy") return [{ name, tensor: readNpy(bytes), remark: null }];
  if (isArchive(kind)) return fromArchive(ARCHIVE_READERS[kind](bytes), offer.array, name, Object.keys(inputs));
  return readTable(bytes, offer, name, inputs[name].shape.length, onPreview);
}
