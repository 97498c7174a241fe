// Downsamples a matrix for display, with a triangle filter.
//
// Picking single cells would show patterns that are not there, and would miss thin lines. Plain means of blocks do the
// same, less strongly. Here a cell's weight falls off linearly with its distance from the centre of a mean.

/** A rectangle of a tensor's data. */
export interface Grid {
  start: number;
  rows: number;
  columns: number;
  rowStride: number;
  columnStride: number;
}

export interface Means {
  /** Of the finite values. */
  values: Float64Array;
  /** The share of the weight that NaN and infinities have, and one of those values. */
  nonFiniteShares: Float32Array;
  nonFiniteValues: Float32Array;
}

/** The first of the cells that make up one of `count` means, and their weights, which add up to 1. */
function weightsOf(mean: number, count: number, cells: number) {
  const reach = cells / count;
  const centre = (mean + 0.5) * reach - 0.5;
  const first = Math.max(0, Math.floor(centre - reach) + 1);
  const end = Math.min(cells, Math.ceil(centre + reach));
  const weights = new Float64Array(end - first).map((_, at) => reach - Math.abs(first + at - centre));
  const total = weights.reduce((sum, weight) => sum + weight);
  return { first, weights: weights.map((weight) => weight / total) };
}

const emptyMeans = (length: number): Means => ({
  values: new Float64Array(length),
  nonFiniteShares: new Float32Array(length),
  nonFiniteValues: new Float32Array(length),
});

/** Every dtype comes here as `f64`, since a loop that meets many kinds of array runs several times slower. */
function addRow(sums: Means, weight: number, row: Float64Array, stride: number) {
  const { values, nonFiniteShares, nonFiniteValues } = sums;
  for (let column = 0; column < values.length; column++) {
    const value = row[column * stride];
    if (Number.isFinite(value)) {
      values[column] += weight * value;
    } else {
      nonFiniteShares[column] += weight;
      nonFiniteValues[column] = value;
    }
  }
}

/** `height` and `width` are at most the grid's rows and columns. */
export function shrink(elements: ArrayBufferView, grid: Grid, height: number, width: number): Means {
  const { start, rows, columns, rowStride, columnStride } = grid;
  const data = elements as Float64Array | BigInt64Array;
  const means = emptyMeans(height * width);
  const across = Array.from({ length: width }, (_, x) => weightsOf(x, width, columns));
  const row = new Float64Array((columns - 1) * columnStride + 1);
  const sums = emptyMeans(columns);
  const { values, nonFiniteShares, nonFiniteValues } = sums;
  for (let y = 0; y < height; y++) {
    values.fill(0);
    nonFiniteShares.fill(0);
    const down = weightsOf(y, height, rows);
    for (let i = 0; i < down.weights.length; i++) {
      const from = start + (down.first + i) * rowStride;
      const cells = data.subarray(from, from + row.length);
      row.set(cells instanceof BigInt64Array ? Array.from(cells, Number) : cells);
      addRow(sums, down.weights[i], row, columnStride);
    }
    for (let x = 0, at = y * width; x < width; x++, at++) {
      const { first, weights } = across[x];
      let sum = 0;
      let nonFiniteShare = 0;
      for (let i = 0; i < weights.length; i++) {
        sum += weights[i] * values[first + i];
        nonFiniteShare += weights[i] * nonFiniteShares[first + i];
        if (nonFiniteShares[first + i] > 0) means.nonFiniteValues[at] = nonFiniteValues[first + i];
      }
      means.values[at] = nonFiniteShare < 1 ? sum / (1 - nonFiniteShare) : 0;
      means.nonFiniteShares[at] = nonFiniteShare;
    }
  }
  return means;
}
