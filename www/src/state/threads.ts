import { signal } from "@preact/signals";
import { isEmbedded } from "./embedding.ts";

const MAX_THREADS = 8;

/** Threads share memory, which a browser allows only on an isolated page. */
export const availableThreads =
  crossOriginIsolated && !isEmbedded ? Math.min(navigator.hardwareConcurrency || 1, MAX_THREADS) : 1;

/** How many a kernel may use. */
export const threads = signal(availableThreads);
