// A static server on loopback, for the tests and the benchmark.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";

/** @type {Record<string, string | undefined>} */
const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
  ".bin": "application/octet-stream",
};

/** The headers that let a page share memory with its workers. */
export const ISOLATED = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

/**
 * Serves `folder` on a free port, under the path `base`. Gives `{ url, close, requests }`.
 * @param {string} folder
 * @param {{ headers?: Record<string, string>, base?: string }} options
 */
export async function serve(folder, { headers = {}, base = "/" } = {}) {
  /** @type {unknown[]} */
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(request.url);
    try {
      const { pathname } = new URL(request.url ?? "", "http://localhost");
      const path = decodeURIComponent(pathname).replace(/\/$/, "/index.html");
      if (!path.startsWith(base)) throw new Error("outside the site");
      const body = await readFile(join(folder, normalize(`/${path.slice(base.length)}`)));
      response.writeHead(200, { "Content-Type": TYPES[extname(path)] ?? "application/octet-stream", ...headers });
      response.end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const close = () => new Promise((closed) => server.close(closed).closeAllConnections());
  return { url: `http://127.0.0.1:${port}${base}`, close, requests };
}
