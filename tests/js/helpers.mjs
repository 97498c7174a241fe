import assert from "node:assert/strict";
import { NestlingError } from "nestling";

export const MATMUL = `size M = 4, K = 3, N = 5
input A: f32[M, K]
input B: f32[K, N]
output C[i, j] = sum[k](A[i, k] * B[k, j])
`;

/** A tensor with its data as a plain array. */
export const plain = ({ dtype, shape, data }) => ({ dtype, shape: [...shape], data: [...data] });

/** For `assert.throws` and `assert.rejects`: a `NestlingError` of this kind, whose message matches. */
export const failure = (kind, pattern) => (error) => {
  assert.ok(error instanceof NestlingError, error);
  assert.equal(error.kind, kind, error.message);
  assert.match(error.message, pattern);
  return true;
};
