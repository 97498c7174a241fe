// The benchmark's timing loop, which runs in a tab. It is not the package's (js/tools/timing.ts), because the peers'
// runs are asynchronous, and because no contender should be timed by its own code.

/** A sample lasts at least this long, since an isolated page's clock ticks every 5 µs. */
const SAMPLE_MS = 1;

/**
 * The mean time of a run, over at least `minMs` ms. Only a run that gives a promise is awaited.
 * @param {() => unknown} run
 */
export async function sample(run, minMs = SAMPLE_MS) {
  const begin = performance.now();
  for (let runs = 1; ; runs++) {
    const pending = run();
    if (pending instanceof Promise) await pending;
    const elapsed = performance.now() - begin;
    if (elapsed >= minMs) return elapsed / runs;
  }
}

/**
 * Samples for `ms`, and at least `minSamples` times.
 * @param {() => unknown} run
 * @param {number} ms
 */
export async function samples(run, ms, minSamples = 1) {
  const end = performance.now() + ms;
  const times = [];
  while (times.length < minSamples || performance.now() < end) times.push(await sample(run));
  return times;
}
