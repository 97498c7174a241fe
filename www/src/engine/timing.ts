/** Browsers blur their clocks, so quick runs are timed in batches at least this long. */
export const BATCH_MILLISECONDS = 3;

const MIN_BATCHES = 3;

export interface Timing {
  /** The median run, and the median distance from it. */
  milliseconds: number;
  spread: number;
  runs: number;
  /** A run's time in each batch. */
  batches: number[];
}

export const singleRun = (milliseconds: number): Timing => ({
  milliseconds,
  spread: 0,
  runs: 1,
  batches: [milliseconds],
});

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Times runs for about `budget` milliseconds. `time` does so many runs, and says how long they took. */
export function measure(time: (runs: number) => number, budget: number): Timing {
  // The first run also warms the kernel up, so it counts only if there is no time for more.
  const first = time(1);
  if (first > 10 * budget) return singleRun(first);
  let [times, batch, spent] = [[] as number[], 1, 0];
  // One batch alone may only have been interrupted.
  while (spent < budget || (times.length < MIN_BATCHES && spent < 10 * budget)) {
    const took = time(batch);
    if (took < BATCH_MILLISECONDS) {
      // Any batch of this size that seemed long enough was cold, or was interrupted.
      [times, batch, spent] = [[], 2 * batch, 0];
    } else {
      times.push(took / batch);
      spent += took;
    }
  }
  const milliseconds = median(times);
  return {
    milliseconds,
    spread: median(times.map((each) => Math.abs(each - milliseconds))),
    runs: times.length * batch,
    batches: times,
  };
}
