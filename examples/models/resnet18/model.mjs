// Where the inputs of resnet18.nest come from, and how to call it.
import { expand } from "../weights.mjs";

/** @import { Kernel } from "nestling" */

export const MODEL = "timm/resnet18.a1_in1k";

/** @param {string} pattern */
const norms = (pattern) => expand(`${pattern}.{weight,bias,running_mean,running_var}`);

/** @param {number} n */
const halving = (n) => ({
  [`entry${n}`]: [`layer${n}.0.conv1.weight`],
  [`skip${n}`]: [`layer${n}.0.downsample.0.weight`],
  [`norms${n}`]: norms(`layer${n}.{0.bn1,0.bn2,1.bn1,1.bn2,0.downsample.1}`),
});

export const NAMES = {
  stem: ["conv1.weight"],
  stem_norm: norms("bn1"),
  convs1: expand("layer1.{0,1}.conv{1,2}.weight"),
  norms1: norms("layer1.{0,1}.bn{1,2}"),
  ...halving(2),
  convs2: expand("layer2.{0.conv2,1.conv1,1.conv2}.weight"),
  ...halving(3),
  convs3: expand("layer3.{0.conv2,1.conv1,1.conv2}.weight"),
  ...halving(4),
  conv4a: ["layer4.0.conv2.weight"],
  conv4b: ["layer4.1.conv1.weight"],
  conv4c: ["layer4.1.conv2.weight"],
  head: ["fc.weight"],
  head_bias: ["fc.bias"],
};

/**
 * The five likeliest classes of ImageNet, the likeliest first.
 * @param {Kernel} kernel
 * @param {{ height: number, width: number, data: ArrayLike<number> }} photo With four bytes a pixel, like `ImageData`.
 */
export function classify(kernel, { height, width, data }) {
  kernel.resize({ H: height, W: width });
  /** @type {Uint8Array} */ (kernel.inputs.photo.data).set(data);
  kernel.run();
  const { classes, chances } = kernel.outputs;
  return [...classes.data].map((label, rank) => ({ label: Number(label), chance: Number(chances.data[rank]) }));
}
