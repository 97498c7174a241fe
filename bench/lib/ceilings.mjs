// What one thread of this machine can do at best, from loops that do nothing else.

/** @import { Figures, Settings, Tab } from "../types.ts" */

/** Enough independent chains to hide the latency, and few enough to stay in registers. */
const CHAINS = 12;
const UNROLL = 4;
const READERS = 8;
const STEPS = 20_000;
const READ_SIZES = { "16 KB": 2 ** 14, "4 MB": 2 ** 22, "16 MB": 2 ** 24, "256 MB": 2 ** 28 };

/** @type {(count: number, text: (i: number) => string) => string} */
const repeat = (count, text) => Array.from({ length: count }, (_, i) => text(i)).join("\n");
/** @param {number} count */
const sums = (count) => repeat(count, (i) => `(local $s${i} v128)`);
// The sums start from memory and end there, so that the engine can neither merge nor drop them.
/** @param {number} count */
const loadSums = (count) => repeat(count, (i) => `(local.set $s${i} (v128.load (i32.const ${16 * i})))`);
/** @param {number} count */
const storeSums = (count) => repeat(count, (i) => `(v128.store (i32.const ${16 * i}) (local.get $s${i}))`);
const countDown = "(br_if $step (local.tee $steps (i32.sub (local.get $steps) (i32.const 1))))";

/** @type {(name: string, update: (sum: string) => string) => string} */
const arithmetic = (name, update) => `(func (export "${name}") (param $steps i32) (param $half f32)
  (local $a v128) (local $b v128) ${sums(CHAINS)}
  (local.set $a (f32x4.splat (local.get $half)))
  (local.set $b (f32x4.neg (local.get $a)))
  ${loadSums(CHAINS)}
  (loop $step
    ${repeat(CHAINS * UNROLL, (i) => `(local.set $s${i % CHAINS} ${update(`(local.get $s${i % CHAINS})`)})`)}
    ${countDown})
  ${storeSums(CHAINS)})`;

const TEXT = `(module (memory (export "memory") ${2 ** 28 / 2 ** 16})
  ${arithmetic("fused", (sum) => `(f32x4.relaxed_madd (local.get $a) (local.get $b) ${sum})`)}
  ${arithmetic("unfused", (sum) => `(f32x4.add (f32x4.mul ${sum} (local.get $a)) (local.get $b))`)}
  (func (export "read") (param $steps i32) (param $bytes i32) (local $at i32) ${sums(READERS)}
    (loop $step
      (local.set $at (i32.const 0))
      (loop $line
        ${repeat(READERS, (i) => `(local.set $s${i} (v128.or (local.get $s${i}) (v128.load offset=${16 * i} (local.get $at))))`)}
        (br_if $line (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const ${16 * READERS}))) (local.get $bytes))))
      ${countDown})
    ${storeSums(READERS)}))`;

export async function ceilingsModule() {
  // The tests load this file without the benchmark's packages.
  const { default: loadWabt } = await import("wabt");
  return (await loadWabt()).parseWat("ceilings.wat", TEXT, { relaxed_simd: true }).toBinary({}).buffer;
}

/**
 * GFLOP/s of the loop "fused" or "unfused".
 * @type {(tab: Tab, name: string, ms: number) => Promise<number>}
 */
export const arithmeticRate = (tab, name, ms) =>
  tab.callIn("ceilings", "rate", name, [STEPS, 0.5], STEPS * CHAINS * UNROLL * 8, ms);

/**
 * @param {Tab} tab
 * @param {Settings} settings
 */
export async function measureCeilings(tab, { rounds, roundMs }) {
  /** @type {Figures} */
  const rates = {};
  /** @type {(label: string, rate: number) => void} */
  const keepBest = (label, rate) => {
    rates[label] = Math.max(rates[label] ?? 0, rate);
  };
  for (let round = 0; round < rounds; round++) {
    keepBest("multiply-add, GFLOP/s", await arithmeticRate(tab, "fused", roundMs));
    keepBest("multiply then add, GFLOP/s", await arithmeticRate(tab, "unfused", roundMs));
    for (const [label, bytes] of Object.entries(READ_SIZES)) {
      const steps = Math.ceil(2 ** 24 / bytes);
      keepBest(
        `reading ${label}, GB/s`,
        await tab.callIn("ceilings", "rate", "read", [steps, bytes], steps * bytes, roundMs),
      );
    }
  }
  return rates;
}
