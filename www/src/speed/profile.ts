// What Speed measures beyond the headline: each stored stage alone, and the device's ceilings.

import { signal } from "@preact/signals";
import type { Compiled, Section } from "../engine/protocol.ts";
import { runner, Stopped } from "../engine/workers.ts";
import type { Version } from "../state/program.ts";
import { measureMore } from "../state/run.ts";
import { movedBytes } from "./rates.ts";
import { type Ceilings, measureCeilings } from "./roof.ts";

const SECTION_MILLISECONDS = 40;
/** Each is a compilation, and a run of all that comes before it. */
const MAX_SECTIONS = 64;

export interface Profile {
  version: Version;
  sections: (Section & { milliseconds: number | null })[] | null;
  ceilings: Ceilings | null;
  /** Why the rest is missing. */
  obstacle: string | null;
}

export const profile = signal<Profile | null>(null);

const widestFloat = ({ tensors }: Compiled): Ceilings["dtype"] =>
  tensors.some(({ dtype, role }) => dtype === "f64" && role !== "constant") ? "f64" : "f32";

async function measure(
  { request, compiled }: Version,
  signal: AbortSignal,
  update: (change: Partial<Profile>) => void,
) {
  const found = await runner.ask((worker) => worker.sections(request));
  let sections: NonNullable<Profile["sections"]> = found.map((section) => ({ ...section, milliseconds: null }));
  update({ sections });

  const order = { threads: request.threads, dtype: widestFloat(compiled), bytes: movedBytes(compiled) };
  update({ ceilings: await measureCeilings(order, signal) });

  if (sections.length > MAX_SECTIONS) throw new Error(`more than ${MAX_SECTIONS} stages are stored`);
  for (const at of sections.length > 1 ? sections.keys() : []) {
    const { batches } = await runner.ask((worker) => worker.time(request, SECTION_MILLISECONDS, at));
    // These are timed only briefly, and other work on the device must not pass for a stage's share.
    const milliseconds = Math.min(...batches);
    sections = sections.with(at, { ...sections[at], milliseconds });
    update({ sections });
  }
}

export function startProfile(version: Version) {
  if (profile.peek()?.version === version && !profile.peek()?.obstacle) return;
  // The ceilings hardly change from one edit to the next, so the old ones stay until the new are there.
  const old = profile.peek()?.ceilings;
  const applies = old?.threads === version.request.threads && old.dtype === widestFloat(version.compiled);
  let latest: Profile = { version, sections: null, ceilings: applies ? old : null, obstacle: null };
  profile.value = latest;
  function update(change: Partial<Profile>) {
    if (profile.peek() !== latest) return;
    latest = { ...latest, ...change };
    profile.value = latest;
  }
  measureMore((signal) =>
    measure(version, signal, (change) => {
      signal.throwIfAborted();
      update(change);
    }),
  ).catch((error: Error) => update({ obstacle: error instanceof Stopped ? "it was stopped" : error.message }));
}
