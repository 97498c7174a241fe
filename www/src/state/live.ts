// What the rest of the page knows of live programs. All else is in ../live, which is fetched when one is opened.

import { signal } from "@preact/signals";
import type { Version } from "./program.ts";

/** Whether a program is running frame after frame. Nothing is timed meanwhile, since each would slow the other. */
export const isPlaying = signal(false);

/** Whether a program has state, an input with no axes, or a tensor that is bound to a device. */
export const isLive = ({ request, compiled }: Version) =>
  compiled.tensors.some(({ role, shape }) => role === "state" || (role === "input" && shape.length === 0)) ||
  /#[ \t]*live:/.test(request.source);
