// WebKit, the engine of Safari, through its WebDriver. Playwright drives only a patched build of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import { ensureDebianPrograms } from "./engines.mjs";
import { Failure } from "./system.mjs";

const START_MS = 60_000;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await new Promise((closed) => server.close(closed));
  return port;
}

/** It has no headless mode, so it gets a display of its own. */
async function startDisplay() {
  const server = spawn("Xvfb", ["-displayfd", "1", "-nolisten", "tcp"], { stdio: ["ignore", "pipe", "ignore"] });
  const [number] = await once(server.stdout, "data", { signal: AbortSignal.timeout(START_MS) });
  return { server, DISPLAY: `:${String(number).trim()}` };
}

export const ensureWebKit = () => ensureDebianPrograms({ WebKitWebDriver: "webkit2gtk-driver", Xvfb: "xvfb" });

/** A browser with one page, and as much of Playwright's `Browser` and `Page` as the package's tests use. */
export async function launchWebKit() {
  await ensureWebKit();
  const [{ server, DISPLAY }, port] = await Promise.all([startDisplay(), freePort()]);
  // Safari gives isolated pages a SharedArrayBuffer. This port of WebKit has to be told to.
  // Relaxed SIMD stays off in any version, so that one browser of the tests runs kernels without fused multiply-adds.
  const env = { ...process.env, DISPLAY, JSC_useSharedArrayBuffer: "1", JSC_useWasmRelaxedSIMD: "0" };
  const driver = spawn("WebKitWebDriver", [`--port=${port}`, "--host=127.0.0.1"], { env, stdio: "ignore" });
  function stop() {
    driver.kill();
    server.kill();
  }
  process.on("exit", stop);

  /**
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   */
  async function ask(method, path, body) {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, body: body && JSON.stringify(body) });
    const { value } = /** @type {{ value: any }} */ (await response.json());
    if (!response.ok) throw new Failure(`WebKit failed: ${value.error}: ${value.message}`);
    return value;
  }

  const end = Date.now() + START_MS;
  while (Date.now() < end && !(await ask("GET", "/status").catch(() => undefined))) await setTimeout(100);
  const session = `/session/${(await ask("POST", "/session", { capabilities: {} })).sessionId}`;
  const page = {
    /** @param {string} url */
    goto: (url) => ask("POST", `${session}/url`, { url }),
    /** @param {() => unknown} call WebDriver gives `null` for `undefined`, so the value travels in an object, as JSON. */
    async evaluate(call) {
      const script = `return JSON.stringify({ value: (${call})() })`;
      return JSON.parse(await ask("POST", `${session}/execute/sync`, { script, args: [] })).value;
    },
  };
  return { newPage: async () => page, close: () => ask("DELETE", session).finally(stop) };
}
