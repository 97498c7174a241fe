// Isolates the page on a host that sends no headers, and keeps the site for use offline.
//
// Pages come from the network when there is one, so a load always gets the newest release. All else has its content's
// hash in its name, and comes from the cache of whichever release holds it.

import type { KeepAnswer, KeepRequest } from "../src/offline/messages.ts";

declare const self: ServiceWorkerGlobalScope;
/** The build fills it in. */
declare const RELEASE: { id: string; files: string[] };

/** On a connection slower than this, the stored page is the better one. */
const PATIENCE_MILLISECONDS = 3000;

const { scope } = self.registration;
/** Other copies of the site may share the origin, in other folders. */
const PREFIX = `nestling ${scope} `;
const CACHE = PREFIX + RELEASE.id;
const FILES = new Set(RELEASE.files.map((file) => new URL(file, scope).href));

const isHashed = (url: string) => url.startsWith(`${scope}assets/`);

/** Where the cache cannot be used, the network still can. */
const stored = (url: string) =>
  caches.match(url, { ignoreVary: true, cacheName: isHashed(url) ? undefined : CACHE }).catch(() => undefined);

/** A host may answer for a missing file with its front page, which must not be kept as that file. */
const isFile = (url: string, { ok, headers }: Response) =>
  ok && !(isHashed(url) && headers.get("Content-Type")?.startsWith("text/html"));

function isolated(response: Response): Response {
  if (response.type === "opaqueredirect") return response;
  const headers = new Headers(response.headers);
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  return new Response(response.body, { status: response.status, statusText: response.statusText, headers });
}

async function storeAll() {
  const cache = await caches.open(CACHE);
  await Promise.all(
    [...FILES].map(async (url) => {
      if (await cache.match(url, { ignoreVary: true })) return;
      const response = (await stored(url)) ?? (await fetch(url, { cache: isHashed(url) ? "default" : "no-cache" }));
      if (!isFile(url, response)) throw new Error(`${url} is missing`);
      await cache.put(url, response);
    }),
  );
}

async function dropOldReleases() {
  for (const name of await caches.keys()) if (name.startsWith(PREFIX) && name !== CACHE) await caches.delete(name);
}

async function asset(url: string, event: FetchEvent): Promise<Response> {
  const cached = await stored(url);
  if (cached) return cached;
  const response = await fetch(event.request);
  if (isFile(url, response)) {
    const copy = response.clone();
    event.waitUntil(caches.open(CACHE).then((cache) => cache.put(url, copy)));
  }
  return response;
}

async function page(url: string, { request }: FetchEvent): Promise<Response> {
  const cached = await stored(url);
  const fresh = fetch(request, { cache: "no-cache" });
  if (!cached) return fresh;
  return new Promise((resolve) => {
    setTimeout(resolve, PATIENCE_MILLISECONDS, cached);
    fresh.then(
      (response) => resolve(response.status >= 500 ? cached : response),
      () => resolve(cached),
    );
  });
}

self.addEventListener("install", (event) => {
  // The first worker must be quick, since the page waits for it. A later one takes over only once it has everything.
  event.waitUntil((self.registration.active ? storeAll() : Promise.resolve()).then(() => self.skipWaiting()));
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  const asked = event.request.url.replace(/[?#].*/s, "").replace(/\/$/, "/index.html");
  // Some hosts redirect a page to its name without ".html".
  const url = FILES.has(`${asked}.html`) ? `${asked}.html` : asked;
  if (event.request.method !== "GET" || !(isHashed(url) || FILES.has(url))) return;
  event.respondWith((isHashed(url) ? asset(url, event) : page(url, event)).then(isolated));
});

async function keep({ script }: KeepRequest): Promise<KeepAnswer> {
  const isSameRelease = FILES.has(script);
  try {
    await storeAll();
  } catch {
    return { isKept: false, isSameRelease };
  }
  // Another tab may run an old release, which starts its workers and loads its parts from that release's cache.
  const isAlone = (await self.clients.matchAll()).length === 1;
  const isNewest = !self.registration.installing && !self.registration.waiting;
  if (isSameRelease && isAlone && isNewest) await dropOldReleases();
  return { isKept: true, isSameRelease };
}

self.addEventListener("message", (event) => {
  event.waitUntil(keep(event.data).then((answer) => event.source?.postMessage(answer)));
});
