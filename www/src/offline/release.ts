// Has the site stored for use offline, and learns of a new release.

import { computed, signal } from "@preact/signals";
import { isEmbedded } from "../state/embedding.ts";
import { isBroken } from "../state/program.ts";
import { phase, result } from "../state/run.ts";
import { type KeepAnswer, type KeepRequest, WORKER_FILE } from "./messages.ts";

export const isKept = signal(false);
export const isOutdated = signal(false);

/** The worker that served this page is of its release or an older one. Only a successor can be newer. */
let hasNewWorker = false;

async function keep() {
  const workers = navigator.serviceWorker;
  const registration = await workers.register(WORKER_FILE);
  const ask = async () => (await workers.ready).active?.postMessage({ script: import.meta.url } satisfies KeepRequest);
  workers.addEventListener("message", ({ data, source }: MessageEvent<KeepAnswer>) => {
    if (source !== registration.active) return;
    isKept.value = data.isKept;
    isOutdated.value = hasNewWorker && !data.isSameRelease;
  });
  workers.addEventListener("controllerchange", ask);
  const refresh = () =>
    registration
      .update()
      .catch(() => null)
      .then(ask);
  addEventListener("online", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  await refresh();
}

async function start() {
  navigator.serviceWorker.addEventListener("controllerchange", () => {
    hasNewWorker = true;
  });
  // The rest of the site waits for the first result, so that it takes nothing from that.
  const hasOutcome = computed(() => result.value !== null || isBroken.value || /stopped|failed/.test(phase.value));
  await new Promise<void>((resolve) => hasOutcome.subscribe((has) => has && resolve()));
  await keep();
}

// Without a service worker the page works as long as it is online. The reader of an article did not ask for the site.
if (import.meta.env.PROD && !isEmbedded) start().catch(() => {});
