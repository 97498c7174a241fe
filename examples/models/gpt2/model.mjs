// Where the inputs of gpt2.nest and gpt2-q8.nest come from, and how to call them.
import { expand } from "../weights.mjs";

/** @import { Kernel } from "nestling" */

export const MODEL = "distilbert/distilgpt2";

/** @param {string} pattern */
const layers = (pattern) => expand(`transformer.h.{0,1,2,3,4,5}.${pattern}`);

export const NAMES = {
  words: ["transformer.wte.weight"],
  positions: ["transformer.wpe.weight"],
  qkv_norm: layers("ln_1.{weight,bias}"),
  qkv: layers("attn.c_attn.weight"),
  qkv_bias: layers("attn.c_attn.bias"),
  mix: layers("attn.c_proj.weight"),
  mix_bias: layers("attn.c_proj.bias"),
  up_norm: layers("ln_2.{weight,bias}"),
  up: layers("mlp.c_fc.weight"),
  up_bias: layers("mlp.c_fc.bias"),
  down: layers("mlp.c_proj.weight"),
  down_bias: layers("mlp.c_proj.bias"),
  last_norm: expand("transformer.ln_f.{weight,bias}"),
};

/** These are `Conv1D`s, with a column for each result. For one token at a time, rows are faster and need no copy. */
export const TRANSPOSED = ["qkv", "mix", "up", "down"];

/**
 * Begins a new text, and yields the likeliest next token until the context is full.
 * @param {Kernel} kernel
 * @param {number[]} prompt
 */
export function* generate(kernel, prompt) {
  kernel.reset();
  for (let ids = prompt, length = prompt.length; length <= kernel.sizes.CONTEXT; length++) {
    kernel.resize({ T: ids.length });
    /** @type {Int32Array} */ (kernel.inputs.ids.data).set(ids);
    kernel.run();
    ids = [Number(kernel.outputs.next.data[0])];
    yield ids[0];
  }
}
