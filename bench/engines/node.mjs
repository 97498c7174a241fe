// Realms as Node processes, each of which runs node-realm.mjs.
import { fork } from "node:child_process";
import { once } from "node:events";
import { run } from "../../scripts/lib/system.mjs";

/** @import { Driver, Realm } from "../types.ts" */

/**
 * @param {string} execPath
 * @returns {Realm}
 */
function startProcess(execPath) {
  const child = fork(new URL("node-realm.mjs", import.meta.url), {
    execPath,
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  // The libraries log as they load, so this is shown only after a crash.
  let log = "";
  child.stderr?.on("data", (chunk) => (log += chunk));
  const ended = once(child, "close").then(
    ([status, signal]) => ({ error: `Node ended with ${signal ?? `status ${status}`}\n${log}` }),
    (error) => ({ error: String(error) }),
  );
  return {
    // The runner awaits each call before it makes the next, so a message is the answer to the last one.
    async callIn(module, name, ...args) {
      const answered = new Promise((resolve) => child.once("message", resolve));
      // If the process has gone, `ended` says why.
      child.send({ module, name, args }, () => {});
      const { result, error } = await Promise.race([answered, ended]);
      if (error !== undefined) throw new Error(error);
      return result;
    },
    close() {
      child.kill();
      return ended;
    },
  };
}

/**
 * @param {string} execPath
 * @returns {Promise<Driver>}
 */
export async function openNode(execPath) {
  /** @type {Set<Realm>} */
  const realms = new Set();
  const version = await run(execPath, ["--version"], { capture: true });
  return {
    title: `Node ${version.trim().slice(1)}`,
    async openRealm() {
      const realm = startProcess(execPath);
      realms.add(realm);
      return {
        ...realm,
        close() {
          realms.delete(realm);
          return realm.close();
        },
      };
    },
    async cpuMs() {
      /** @type {number[]} */
      const times = await Promise.all([...realms].map((realm) => realm.callIn("host", "cpuMs")));
      return times.reduce((sum, ms) => sum + ms, 0);
    },
    close: () => Promise.all([...realms].map((realm) => realm.close())),
  };
}
