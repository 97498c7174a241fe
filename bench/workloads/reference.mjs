// Pieces of the f64 references. They are written for plainness, and share nothing with any contender.

/** @import { Data } from "../types.ts" */

/**
 * @param {number} length
 * @param {(i: number) => number} term
 */
export function sum(length, term) {
  let total = 0;
  for (let i = 0; i < length; i++) total += term(i);
  return total;
}

/**
 * @param {number} length
 * @param {ArrayLike<number>} a
 * @param {number} aStart
 * @param {ArrayLike<number>} b
 * @param {number} bStart
 */
export function dot(length, a, aStart, b, bStart, bStride = 1) {
  let total = 0;
  for (let i = 0; i < length; i++) total += a[aStart + i] * b[bStart + i * bStride];
  return total;
}

/** @type {<T>(length: number, element: (i: number) => T) => T[]} */
export const list = (length, element) => Array.from({ length }, (_, i) => element(i));

/**
 * Turns a function of (row, column) into one of the flat position.
 * @type {(columns: number, cell: (row: number, column: number) => number) => (position: number) => number}
 */
export const byCell = (columns, cell) => (position) => cell(Math.floor(position / columns), position % columns);

/**
 * Like `byCell`, for a result whose rows are computed whole.
 * @param {number} columns
 * @param {(i: number) => ArrayLike<number>} row
 */
export function byRow(columns, row) {
  /** @type {ArrayLike<number>[]} */
  const rows = [];
  return byCell(columns, (i, j) => {
    rows[i] ??= row(i);
    return rows[i][j];
  });
}

/**
 * From the series of the normal distribution whose terms all have one sign.
 * @param {number} x
 */
export function gelu(x) {
  if (Math.abs(x) > 9) return Math.max(x, 0);
  let total = 0;
  for (let k = 3, term = x; total + term !== total; k += 2) {
    total += term;
    term *= (x * x) / k;
  }
  return x * (0.5 + (total * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI));
}

/** @param {Data | number[]} row */
export function softmax(row) {
  const largest = Math.max(...row);
  const weights = Float64Array.from(row).map((x) => Math.exp(x - largest));
  const total = sum(row.length, (j) => weights[j]);
  return weights.map((weight) => weight / total);
}

export const EPSILON = 1e-5;

/**
 * @param {Data} row
 * @param {Data} scale
 * @param {Data} shift
 */
export function layerNorm(row, scale, shift) {
  const mean = sum(row.length, (j) => row[j]) / row.length;
  const variance = sum(row.length, (j) => (row[j] - mean) ** 2) / row.length;
  return Float64Array.from(row).map((x, j) => ((x - mean) / Math.sqrt(variance + EPSILON)) * scale[j] + shift[j]);
}
