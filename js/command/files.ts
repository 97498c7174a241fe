// Reading files, with errors that name them.
import type { Stats } from "node:fs";
import { readFile } from "node:fs/promises";
import { getSystemErrorMap } from "node:util";
import { NestlingError } from "../base/error.ts";
import { messageOf } from "../base/show.ts";

/** "no such file or directory", without Node's code and system call. */
export const causeOf = (error: unknown) =>
  getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);

export async function readBytes(path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (cause) {
    throw new NestlingError("input", `could not read ${path}: ${causeOf(cause)}`, { cause });
  }
}

/** Reads a file of dist/. `fetchBytes` could do so only from Node 20.16 on. */
export const readPackageFile = (name: string) => readFile(new URL(name, import.meta.url));

export function decodeSource(path: string, bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new NestlingError("input", `${path} is not UTF-8 text`, { hint: "save the program as UTF-8", cause });
  }
}

export const readSource = async (path: string) => decodeSource(path, await readBytes(path));

/** True also for two names or links that lead to one file. */
export const isSameFile = (a: Stats, b: Stats | undefined) => a.dev === b?.dev && a.ino === b.ino;
