// Where the inputs of minilm.nest and minilm-q8.nest come from, and how to call them.
import { expand } from "../weights.mjs";

/** @import { Kernel } from "nestling" */

export const MODEL = "sentence-transformers/all-MiniLM-L6-v2";
const MAX_TOKENS = 256;

/** @param {string} pattern */
const layers = (pattern) => expand(`encoder.layer.{0,1,2,3,4,5}.${pattern}`);

export const NAMES = {
  words: ["embeddings.word_embeddings.weight"],
  positions: ["embeddings.position_embeddings.weight"],
  segments: ["embeddings.token_type_embeddings.weight"],
  first_norm: expand("embeddings.LayerNorm.{weight,bias}"),
  qkv: layers("attention.self.{query,key,value}.weight"),
  qkv_bias: layers("attention.self.{query,key,value}.bias"),
  mix: layers("attention.output.dense.weight"),
  mix_bias: layers("attention.output.dense.bias"),
  mix_norm: layers("attention.output.LayerNorm.{weight,bias}"),
  up: layers("intermediate.dense.weight"),
  up_bias: layers("intermediate.dense.bias"),
  down: layers("output.dense.weight"),
  down_bias: layers("output.dense.bias"),
  down_norm: layers("output.LayerNorm.{weight,bias}"),
};

/**
 * The vector of a sentence. A long one is cut short before its closing token, as sentence-transformers does.
 * @param {Pick<Kernel, "resize" | "inputs" | "run" | "outputs">} kernel
 * @param {number[]} ids
 */
export function embed(kernel, ids) {
  const kept = ids.length > MAX_TOKENS ? [...ids.slice(0, MAX_TOKENS - 1), ...ids.slice(-1)] : ids;
  kernel.resize({ T: kept.length });
  /** @type {Int32Array} */ (kernel.inputs.ids.data).set(kept);
  kernel.run();
  return /** @type {Float32Array} */ (kernel.outputs.sentence.data).slice();
}
