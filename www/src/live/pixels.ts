// Tensors to pixels and back, quickly enough for every frame.
//
// A loop in JavaScript over a million pixels would take most of a frame's budget, and would need a copy for each dtype
// and layout. So each conversion is a small Nestling program, compiled for the tensor at hand.

import { bytesOf, isFloat, type Kernel, type Tensor, type TensorType } from "../../../js/playground.ts";
import { buildKernel } from "../engine/kernels.ts";
import { gridsOf, matrixPlane, type Plane, picturePlane } from "../engine/tensor.ts";
import { typeText } from "../ui/format.ts";
import { elementCount, range } from "../ui/shape.ts";

/** The kernels of one job, of which only the last is kept. */
class Conversion {
  #last: { source: string; kernel: Kernel } | undefined;

  async kernelFor(source: string): Promise<Kernel> {
    if (this.#last?.source !== source) {
      const kernel = await buildKernel({ source, sizes: {}, threads: 1 });
      this.#last?.kernel.dispose();
      this.#last = { source, kernel };
    }
    return this.#last.kernel;
  }
}

const subscripts = ({ row, channel }: Plane, c: number | string) =>
  channel < 0 ? "y, x" : channel < row ? `${c}, y, x` : `y, x, ${c}`;

/** What to draw of an output, and in which colours. */
export interface Brush {
  output: string;
  plane: Plane;
  /** A cell of the plane that is shown. */
  cell: number[];
  low: number;
  high: number;
  /** Four bytes for each of 256 levels, and then for what is not finite. A colour picture needs none. */
  palette: Uint8ClampedArray;
}

export interface Painted {
  width: number;
  height: number;
  pixels: Uint8ClampedArray<ArrayBuffer>;
  /** Of the finite values, from which the page chooses the next frame's colours. */
  min: number;
  max: number;
}

function paintingSource(type: TensorType, plane: Plane): string {
  const channels = type.shape[plane.channel] ?? 1;
  const value = (c: number) => `f32(X[${subscripts(plane, c)}])`;
  const level = (c: number) => `i32(clamp((${value(c)} - scale[0]) * scale[1] + 0.5, 0, 255))`;
  const bytes = range(4).map((c) => `${c < channels ? level(c) : "i32(255)"} << ${8 * c}`);
  const pixel = channels > 1 ? bytes.join(" | ") : `palette[${level(0)} if abs(${value(0)}) < inf else 256]`;
  return `input X: ${typeText(type)}
    input scale: f32[2]
    input palette: i32[257]
    output pixels[y, x] = ${pixel}
    output least = min(where(abs(f32(X)) < inf, f32(X), inf))
    output most = max(where(abs(f32(X)) < inf, f32(X), -inf))`;
}

const painting = new Conversion();

/** `spare` is the memory of an earlier frame, which is used again if it has the right size. */
export async function paintFrame(tensor: Tensor, brush: Brush, spare: ArrayBuffer | null): Promise<Painted> {
  const { dtype, data } = tensor;
  const { plane, cell, low, high, palette } = brush;
  const [{ start, rows: height, columns: width }] = gridsOf(tensor.shape, plane, cell);
  const shape = tensor.shape.slice(plane.channel < 0 ? -2 : -3);
  const values = bytesOf(data.subarray(start, start + elementCount(shape)));
  const pixels = new Uint8ClampedArray(
    spare?.byteLength === 4 * width * height ? spare : new ArrayBuffer(4 * width * height),
  );
  if (dtype === "u8" && plane.channel > plane.row && shape[2] === 4) {
    pixels.set(values);
    return { width, height, pixels, min: 0, max: 255 };
  }
  const inner = (plane.channel >= 0 && picturePlane(shape)) || matrixPlane(shape);
  const kernel = await painting.kernelFor(paintingSource({ dtype, shape }, inner));
  const { inputs, outputs } = kernel;
  bytesOf(inputs.X.data).set(values);
  bytesOf(inputs.palette.data).set(palette);
  (inputs.scale.data as Float32Array).set([low, high > low ? 255 / (high - low) : 0]);
  kernel.run();
  pixels.set(bytesOf(outputs.pixels.data));
  return { width, height, pixels, min: Number(outputs.least.data[0]), max: Number(outputs.most.data[0]) };
}

export type CameraPicture = VideoFrame | ImageBitmap;

let sheet: OffscreenCanvasRenderingContext2D | null = null;

/** Fills `bytes` with the middle of the picture, scaled to cover that many pixels. */
async function readPicture(picture: CameraPicture, width: number, height: number, bytes: Uint8Array) {
  const isFrame = "displayWidth" in picture;
  const [wide, high] = isFrame ? [picture.displayWidth, picture.displayHeight] : [picture.width, picture.height];
  if (isFrame && wide === width && high === height && !Reflect.get(picture, "rotation")) {
    try {
      // A browser that cannot convert either throws, or gives the size of the camera's own format.
      if (picture.allocationSize({ format: "RGBA" }) === bytes.length && !picture.format?.startsWith("BGR")) {
        await picture.copyTo(bytes, { format: "RGBA" });
        return;
      }
    } catch {
      // The canvas below takes longer, and works everywhere.
    }
  }
  if (sheet?.canvas.width !== width || sheet.canvas.height !== height)
    sheet = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!sheet) throw new Error(`the browser has no canvas of ${width} by ${height} pixels`);
  const scale = Math.max(width / wide, height / high);
  sheet.drawImage(picture, (width - scale * wide) / 2, (height - scale * high) / 2, scale * wide, scale * high);
  bytes.set(sheet.getImageData(0, 0, width, height).data);
}

const filming = new Map<string, Conversion>();

/** Puts a camera's picture into an input, with the values that a dropped picture would have. */
export async function fillFromCamera(name: string, { dtype, shape, data }: Tensor, picture: CameraPicture) {
  const plane = picturePlane(shape) ?? matrixPlane(shape);
  const [height, width, channels = 1] = [shape[plane.row], shape[plane.column], shape[plane.channel]];
  if (dtype === "u8" && shape[2] === 4 && plane.channel === 2)
    return readPicture(picture, width, height, bytesOf(data));
  const grey = "(0.299 * I[y, x, 0] + 0.587 * I[y, x, 1] + 0.114 * I[y, x, 2])";
  const level = channels > 1 ? "I[y, x, c]" : isFloat(dtype) ? grey : `${grey} + 0.5`;
  const source = `input I: u8[${height}, ${width}, 4]
    output X[${subscripts(plane, `c < ${channels}`)}] = ${dtype}(${level})${isFloat(dtype) ? " / 255" : ""}`;
  const conversion = filming.get(name) ?? new Conversion();
  filming.set(name, conversion);
  const kernel = await conversion.kernelFor(source);
  await readPicture(picture, width, height, bytesOf(kernel.inputs.I.data));
  kernel.run();
  bytesOf(data).set(bytesOf(kernel.outputs.X.data));
}
