// GPT-2 and ResNet-18 as ONNX graphs, after their definitions in transformers and timm. Their publishers have no ONNX
// files. These read the checkpoints by name, and share nothing with the programs of examples/models.
import { encodeModel } from "./onnx-model.mjs";

/** @import { Tensor } from "../types.ts" */
/** @typedef {Record<string, Tensor>} Checkpoint */

/** @type {(shape: number[], values: ArrayLike<number>) => Tensor} */
const floats = (shape, values) => ({ dtype: "f32", shape, data: Float32Array.from(values) });

/**
 * The logits after each token of a text, with no cache.
 * @param {Checkpoint} checkpoint
 * @param {number[]} ids
 */
export function gpt2(checkpoint, ids) {
  const [T, H, E] = [ids.length, 12, 768];
  /** @param {string} name */
  const parameters = (name) => ["weight", "bias"].map((part) => checkpoint[`transformer.${name}.${part}`]);
  const future = Array.from({ length: T * T }, (_, at) => (at % T > at / T ? -Infinity : 0));
  /** @type {Checkpoint} */
  const inputs = {
    ids: { dtype: "i32", shape: [T], data: Int32Array.from(ids) },
    wte: checkpoint["transformer.wte.weight"],
  };
  return encodeModel(inputs, (op, { ids, wte }) => {
    /** @type {(x: string, name: string) => string} */
    const norm = (x, name) => op("LayerNormalization", [x, ...parameters(name)], { epsilon: 1e-5 });
    /** @type {(x: string, name: string) => string} */
    const dense = (x, name) => op("Gemm", [x, ...parameters(name)]);
    let x = op("Add", [op("Gather", [wte, ids]), op("Slice", [checkpoint["transformer.wpe.weight"], [0], [T]])]);
    for (let l = 0; l < 6; l++) {
      const all = dense(norm(x, `h.${l}.ln_1`), `h.${l}.attn.c_attn`);
      /** @type {(part: number, perm: number[]) => string} */
      const heads = (part, perm) =>
        op("Transpose", [op("Reshape", [op("Slice", [all, [part * E], [part * E + E], [1]]), [T, H, -1]])], { perm });
      const scores = op("Div", [op("MatMul", [heads(0, [1, 0, 2]), heads(1, [1, 2, 0])]), Math.sqrt(E / H)]);
      const mixed = op("MatMul", [op("Softmax", [op("Add", [scores, floats([T, T], future)])]), heads(2, [1, 0, 2])]);
      const joined = op("Reshape", [op("Transpose", [mixed], { perm: [1, 0, 2] }), [T, E]]);
      x = op("Add", [x, dense(joined, `h.${l}.attn.c_proj`)]);
      const hidden = op("Gelu", [dense(norm(x, `h.${l}.ln_2`), `h.${l}.mlp.c_fc`)], { approximate: "tanh" });
      x = op("Add", [x, dense(hidden, `h.${l}.mlp.c_proj`)]);
    }
    return op("Gemm", [norm(x, "ln_f"), wte], { transB: 1 });
  });
}

/**
 * timm's preparation of a photo for ResNet-18, but for Pillow's rounding to bytes.
 * @param {{ height: number, width: number, data: Uint8Array }} photo
 */
export function preprocessing({ height, width, data }) {
  const scaled = [height, width].map((length) => Math.floor((235 * length) / Math.min(height, width)));
  // Python rounds a half to the even side.
  const starts = scaled.map((length) => Math.floor((length - 224) / 2) + Number((length - 224) % 4 === 3));
  return encodeModel({ photo: floats([1, height, width, 4], data) }, (op, { photo }) => {
    const planes = op("Slice", [op("Transpose", [photo], { perm: [0, 3, 1, 2] }), [0], [3], [1]]);
    const filter = { mode: "cubic", cubic_coeff_a: -0.5, antialias: 1, exclude_outside: 1 };
    const resized = op("Resize", [planes, "", "", [1, 3, ...scaled]], filter);
    const middle = op("Slice", [resized, starts, starts.map((start) => start + 224), [2, 3]]);
    const centred = op("Sub", [op("Clip", [op("Div", [middle, 255]), 0, 1]), floats([3, 1, 1], [0.485, 0.456, 0.406])]);
    return op("Div", [centred, floats([3, 1, 1], [0.229, 0.224, 0.225])]);
  });
}

/**
 * The logits of a prepared image.
 * @param {Checkpoint} checkpoint
 * @param {Float32Array} image
 */
export function resnet18(checkpoint, image) {
  return encodeModel({ image: floats([1, 3, 224, 224], image) }, (op, { image }) => {
    /** @type {(x: string, name: string, norm: string, stride: number) => string} */
    const conv = (x, name, norm, stride) => {
      const kernel = checkpoint[`${name}.weight`];
      const y = op("Conv", [x, kernel], { pads: Array(4).fill(kernel.shape[2] >> 1), strides: [stride, stride] });
      const statistics = ["weight", "bias", "running_mean", "running_var"].map((part) => checkpoint[`${norm}.${part}`]);
      return op("BatchNormalization", [y, ...statistics]);
    };
    const pooling = { kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1] };
    let x = op("MaxPool", [op("Relu", [conv(image, "conv1", "bn1", 2)])], pooling);
    for (const block of [1, 2, 3, 4].flatMap((layer) => [`layer${layer}.0`, `layer${layer}.1`])) {
      const stride = `${block}.downsample.0.weight` in checkpoint ? 2 : 1;
      const skip = stride > 1 ? conv(x, `${block}.downsample.0`, `${block}.downsample.1`, stride) : x;
      const inner = op("Relu", [conv(x, `${block}.conv1`, `${block}.bn1`, stride)]);
      x = op("Relu", [op("Add", [conv(inner, `${block}.conv2`, `${block}.bn2`, 1), skip])]);
    }
    const features = op("Flatten", [op("GlobalAveragePool", [x])]);
    return op("Gemm", [features, checkpoint["fc.weight"], checkpoint["fc.bias"]], { transB: 1 });
  });
}
