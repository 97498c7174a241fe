/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** @param {number[]} values */
export const geometricMean = (values) => Math.exp(values.reduce((sum, x) => sum + Math.log(x), 0) / values.length);

/**
 * The item with the smallest `key`, if there is any.
 * @type {<T>(items: T[], key: (item: T) => number) => T | undefined}
 */
export const minBy = (items, key) => items.toSorted((a, b) => key(a) - key(b))[0];
