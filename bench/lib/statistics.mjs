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

/**
 * Each value's place in order, from 0. Equal values share the mean of their places.
 * @param {number[]} values
 */
function ranks(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return values.map((value) => (sorted.indexOf(value) + sorted.lastIndexOf(value)) / 2);
}

/**
 * Spearman's rank correlation: 1 if two lists are in the same order, and -1 if in the opposite one. There is none if
 * all the values of a list are equal.
 * @param {number[]} first
 * @param {number[]} second
 */
export function rankCorrelation(first, second) {
  const meanRank = (first.length - 1) / 2;
  const [x, y] = [first, second].map((values) => ranks(values).map((rank) => rank - meanRank));
  /** @type {(a: number[], b: number[]) => number} */
  const products = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  const spread = Math.sqrt(products(x, x) * products(y, y));
  return spread ? products(x, y) / spread : undefined;
}
