// Serves the playground on loopback: its own files, and the one program that was named.
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { NestlingError } from "../base/error.ts";
import { messageOf } from "../base/show.ts";
import type { Call } from "./call.ts";
import { readBytes, readSource } from "./files.ts";
import { print, printDiagnostic } from "./terminal.ts";

/** The page's saved work belongs to its origin, so the port is the same each time if it can be. */
const USUAL_PORT = 4173;
const OPENED = "/opened.nest";
const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".json": "application/json",
  ".webmanifest": "application/manifest+json",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".woff2": "font/woff2",
  ".wasm": "application/wasm",
  ".bin": "application/octet-stream",
};
const HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

/** Each URL path with its file. Requests are only looked up here, so none can name another file. */
function siteFiles(): Map<string, string> {
  const site = fileURLToPath(new URL("./playground", import.meta.url));
  if (!statSync(site, { throwIfNoEntry: false })) {
    throw new NestlingError("environment", "the playground has not been built", { hint: "run npm run build" });
  }
  const names = (readdirSync(site, { recursive: true }) as string[]).filter((name) =>
    statSync(join(site, name)).isFile(),
  );
  return new Map(names.map((name) => [encodeURI(`/${name.replaceAll(sep, "/")}`), join(site, name)]));
}

async function respond(files: Map<string, string>, request: IncomingMessage, response: ServerResponse) {
  // Another site's name that resolves to loopback must not get to read the program.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(request.headers.host ?? "")) return response.writeHead(403).end();
  if (request.method !== "GET" && request.method !== "HEAD")
    return response.writeHead(405, { Allow: "GET, HEAD" }).end();
  const file = files.get((request.url ?? "").split("?")[0].replace(/\/$/, "/index.html"));
  const body = file && (await readBytes(file).catch(() => undefined));
  if (!body) return response.writeHead(404).end();
  const type = (file !== files.get(OPENED) && TYPES[extname(file)]) || "text/plain; charset=utf-8";
  return response.writeHead(200, { ...HEADERS, "Content-Type": type }).end(body);
}

const listen = (server: Server, port: number) => once(server.listen(port, "127.0.0.1"), "listening");

export async function play({ file, port, options }: Call): Promise<void> {
  const files = siteFiles();
  if (file !== undefined) {
    await readSource(file);
    files.set(OPENED, file);
  }
  const { sizes, threads, strict, schedule } = options;
  if (Object.keys(sizes).length > 0 || threads || strict || schedule) {
    printDiagnostic("warning", { reason: "the playground takes its sizes, threads and schedule from the page itself" });
  }
  const server = createServer((request, response) => respond(files, request, response));
  try {
    await listen(server, port ?? USUAL_PORT).catch((error) =>
      port === undefined ? listen(server, 0) : Promise.reject(error),
    );
  } catch (cause) {
    throw new NestlingError("environment", `could not serve: ${messageOf(cause)}`, {
      hint: "try another --port",
      cause,
    });
  }
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  await print(`The playground is at ${address}${file === undefined ? "" : "#opened"}\n`);
}
