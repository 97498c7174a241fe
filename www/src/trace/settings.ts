// What is chosen in Trace, and stays when another tab or program is opened.

import { signal } from "@preact/signals";
import { DEFAULT_CACHE } from "./cache.ts";

export const cacheShape = signal(DEFAULT_CACHE);
export const isCacheShown = signal(false);
export const isComparing = signal(false);
