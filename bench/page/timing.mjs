// The clock, in a tab.

/** A sample lasts at least this long, since an isolated page's clock ticks every 5 µs. */
const SAMPLE_MS = 1;

/** The mean time of a run, over at least `least` ms. Only a run that gives a promise is awaited. */
export async function sample(run, least = SAMPLE_MS) {
  const begin = performance.now();
  for (let runs = 1; ; runs++) {
    const pending = run();
    if (pending instanceof Promise) await pending;
    const elapsed = performance.now() - begin;
    if (elapsed >= least) return elapsed / runs;
  }
}

/** Samples for `ms`, and at least `fewest` times. */
export async function samples(run, ms, fewest = 1) {
  const end = performance.now() + ms;
  const times = [];
  while (times.length < fewest || performance.now() < end) times.push(await sample(run));
  return times;
}
