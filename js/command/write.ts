// Writes files without ever losing one. Each is first written under a temporary name beside its target, and all are
// renamed only once all are complete. An existing file is replaced only if the caller's `reasonToKeep` finds no reason.
import { randomUUID } from "node:crypto";
import { access, chmod, constants, mkdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { NestlingError } from "../base/error.ts";
import { causeOf } from "./files.ts";

const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface FileToWrite {
  path: string;
  content: Uint8Array | string;
  /** Called if a file is there already. Gives the reason why it must stay, if there is one. */
  reasonToKeep(): Promise<{ reason: string; hint: string } | undefined>;
}

/** Delays a signal that would end the process until `work` has cleaned up. `work` sees it as an abort. */
async function deferringSignals(work: (interrupted: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  const interrupt = (name: NodeJS.Signals) => controller.abort(name);
  for (const name of ENDING_SIGNALS) process.on(name, interrupt);
  try {
    await work(controller.signal);
  } finally {
    for (const name of ENDING_SIGNALS) process.off(name, interrupt);
    if (controller.signal.aborted) process.kill(process.pid, controller.signal.reason);
  }
}

/** Runs `step`, and turns a system error into one that names the file. */
async function withPathInErrors<T>(path: string, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (cause) {
    if (cause instanceof NestlingError) throw cause;
    throw new NestlingError("environment", `could not write ${path}: ${causeOf(cause)}`, { cause });
  }
}

/** Where a file really goes, which for a link is elsewhere, and the permissions that it keeps. */
async function destinationOf({ path, reasonToKeep }: FileToWrite): Promise<{ target: string; mode?: number }> {
  const existing = await stat(path).catch(() => undefined);
  if (!existing) return { target: path };
  if (!existing.isFile()) throw new Error(existing.isDirectory() ? "it is a folder" : "it is not an ordinary file");
  // A rename would replace a read-only file too.
  await access(path, constants.W_OK);
  const refusal = await reasonToKeep();
  if (!refusal) return { target: await realpath(path), mode: existing.mode };
  throw new NestlingError("input", `will not overwrite ${path}: ${refusal.reason}`, { hint: refusal.hint });
}

/** Writes all the files under other names first, so that a failure or a Ctrl-C leaves the old ones as they were. */
export async function writeAll(files: FileToWrite[]): Promise<void> {
  const entries: (FileToWrite & { target: string; mode?: number; temporary: string })[] = [];
  for (const file of files) {
    const destination = await withPathInErrors(file.path, () => destinationOf(file));
    entries.push({
      ...file,
      ...destination,
      temporary: join(dirname(destination.target), `.nestling-${randomUUID()}`),
    });
  }
  await deferringSignals(async (signal) => {
    try {
      const identities = new Set<string>();
      for (const { path, content, target, mode, temporary } of entries) {
        await withPathInErrors(path, async () => {
          await mkdir(dirname(temporary), { recursive: true });
          await writeFile(temporary, content, { signal });
          if (mode !== undefined) await chmod(temporary, mode);
          // Where case is ignored, `x.npy` would silently replace `X.npy`.
          const ignoresCase = await stat(temporary.replace(/nestling(?=[-\w]+$)/, "NESTLING")).catch(() => undefined);
          if (ignoresCase && identities.has(target.toLowerCase())) throw new Error("another file differs only in case");
          identities.add(target.toLowerCase());
          signal.throwIfAborted();
        });
      }
      for (const { path, target, temporary } of entries) await withPathInErrors(path, () => rename(temporary, target));
    } finally {
      await Promise.allSettled(entries.map(({ temporary }) => rm(temporary)));
    }
  });
}
