// An engine with one tab for each contender and thread count. In Node, a "tab" is a process.
import { setTimeout as sleep } from "node:timers/promises";
import { ensureNode } from "../../scripts/lib/engines.mjs";
import { openChromium } from "../engines/chromium.mjs";
import { openFirefox } from "../engines/firefox.mjs";
import { openNode } from "../engines/node.mjs";

/** @import { Tab } from "../types.ts" */

/** Process times tick every 10 ms, so a busy thread shows within this long. */
const IDLE_MS = 25;
/** Less than a tick, and more than it costs a process to tell its time. */
const IDLE_CPU_MS = 5;
const MAX_IDLE_CHECKS = 80;

/** @param {string} name */
async function openDriver(name) {
  if (name === "chromium") return openChromium();
  if (name === "firefox") return openFirefox();
  return openNode(name === "node" ? process.execPath : await ensureNode(Number(name.slice("node".length))));
}

/** @param {string} name */
export async function openEngine(name) {
  const { title, openRealm, openPage, cpuMs = async () => 0, close } = await openDriver(name);
  /** @type {Map<string, Tab>} */
  const started = new Map();

  /**
   * Threads that spin or compile after one tab's round would take a core from the next. An engine that does not tell
   * its processor time gets one pause.
   */
  async function idle() {
    for (let check = 0; check < MAX_IDLE_CHECKS; check++) {
      const before = await cpuMs();
      await sleep(IDLE_MS);
      if ((await cpuMs()) - before < IDLE_CPU_MS) return;
    }
  }

  /**
   * A tab whose library is not imported yet.
   * @param {string} contender
   * @returns {Promise<Tab>}
   */
  async function freshTab(contender) {
    const realm = await openRealm();
    /** @type {Tab["call"]} */
    const call = (name, ...args) => realm.callIn("harness", name, ...args);
    await call("load", contender);
    return { ...realm, contender, call, engineIdle: idle };
  }

  /**
   * @param {string} contender
   * @param {number} threads
   * @param {string} [role] Tells apart two tabs of one contender and thread count.
   */
  async function tab(contender, threads, role = "") {
    const key = `${contender} ${threads} ${role}`;
    const known = started.get(key);
    if (known) return known;
    const fresh = await freshTab(contender);
    started.set(key, fresh);
    await fresh.call("start", threads);
    return fresh;
  }

  async function closeTabs() {
    for (const open of started.values()) await open.close();
    started.clear();
  }

  const probe = await openRealm();
  /** @type {boolean} */
  const hasRelaxedSimd = await probe.callIn("host", "hasRelaxedSimd");
  await probe.close();
  return { name, title, hasRelaxedSimd, idle, openPage, freshTab, tab, closeTabs, close };
}
