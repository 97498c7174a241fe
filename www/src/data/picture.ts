// A picture as a tensor, laid out as the input is declared.

import { isFloat, NestlingError, type Tensor, type TensorType } from "../../../js/playground.ts";
import { typeText } from "../ui/format.ts";
import { isHeic } from "./kinds.ts";

const MAX_PIXELS = 2 ** 25;
/** Of a canvas, in every browser. */
const MAX_SIDE = 32767;
/** The longer side of a picture that was too large. */
const SCALED_SIDE = 4096;
const CHANNEL_NAMES: Record<number, string> = { 1: "grey", 3: "red, green and blue", 4: "red, green, blue and alpha" };
/** The weights of ITU-R BT.601. */
const LUMA = [0.299, 0.587, 0.114];

export interface PictureSize {
  width: number;
  height: number;
}

export class TooManyPixels extends Error {
  readonly scaled: PictureSize;

  constructor({ width, height }: PictureSize) {
    super(`the picture has ${width} by ${height} pixels, and the limit is 33 million, with 32,767 on a side`);
    const scale = (side: number) => Math.max(1, Math.round((side * SCALED_SIDE) / Math.max(width, height)));
    this.scaled = { width: scale(width), height: scale(height) };
  }
}

export async function decodePicture(file: File, scaled: PictureSize | undefined): Promise<ImageData> {
  const resize = scaled && ({ resizeWidth: scaled.width, resizeHeight: scaled.height, resizeQuality: "high" } as const);
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none", ...resize }).catch(async () => {
    const [reason, hint] = (await isHeic(file))
      ? ["this is a HEIC photo, which this browser cannot read", "export it as JPEG, or open this page in Safari"]
      : ["this browser cannot read it as a picture: it is damaged, or of another kind", "save it as PNG, JPEG or WebP"];
    throw new NestlingError("input", reason, { hint });
  });
  const { width, height } = bitmap;
  const fits = width * height <= MAX_PIXELS && Math.max(width, height) <= MAX_SIDE;
  const context = fits && new OffscreenCanvas(width, height).getContext("2d");
  if (context) context.drawImage(bitmap, 0, 0);
  bitmap.close();
  if (!context) throw new TooManyPixels({ width, height });
  return context.getImageData(0, 0, width, height);
}

/** A short axis beside the two of the picture holds the channels: the last one, or else the first. */
function layoutOf(name: string, type: TensorType) {
  const { shape } = type;
  if (shape.length === 2) return { channels: 1, isPlanar: true };
  if (shape.length < 2 || shape.length > 4) {
    const hint = "declare it as [H, W], [H, W, C] or [C, H, W], with 1, 3 or 4 channels";
    throw new NestlingError("shape", `${name} is ${typeText(type)}, which cannot hold a picture`, { hint });
  }
  const [first, , last] = shape.slice(-3);
  const isPlanar = !(last in CHANNEL_NAMES) && first in CHANNEL_NAMES;
  return { channels: isPlanar ? first : last in CHANNEL_NAMES ? last : 3, isPlanar };
}

/** The size of the picture that gives an input this shape. */
export function pictureSizeOf(name: string, type: TensorType, shape = type.shape): PictureSize | undefined {
  const [height, width] = layoutOf(name, type).isPlanar ? shape.slice(-2) : shape.slice(-3);
  return width * height > 0 && (shape.length < 4 || shape[0] === 1) ? { width, height } : undefined;
}

/** Lays the pixels on a white sheet, as a viewer shows them. Says whether any was transparent. */
function removeAlpha(data: Uint8ClampedArray): boolean {
  let hasAlpha = false;
  for (let pixel = 0; pixel < data.length; pixel += 4) {
    const opacity = data[pixel + 3] / 255;
    if (opacity === 1) continue;
    hasAlpha = true;
    for (let at = pixel; at < pixel + 3; at++) data[at] = opacity * data[at] + (1 - opacity) * 255;
  }
  return hasAlpha;
}

export function pictureTensor(name: string, { width, height, data }: ImageData, type: TensorType) {
  const { channels, isPlanar } = layoutOf(name, type);
  const backdrop = channels < 4 && removeAlpha(data) ? ", with white where it is transparent" : "";
  const pixels = width * height;
  const levels = new Uint8Array(pixels * channels);
  for (let pixel = 0; pixel < pixels; pixel++) {
    for (let channel = 0; channel < channels; channel++) {
      levels[isPlanar ? channel * pixels + pixel : pixel * channels + channel] =
        channels > 1
          ? data[4 * pixel + channel]
          : Math.round(LUMA[0] * data[4 * pixel] + LUMA[1] * data[4 * pixel + 1] + LUMA[2] * data[4 * pixel + 2]);
    }
  }
  const whole = isPlanar ? [1, channels, height, width] : [1, height, width, channels];
  const shape = whole.slice(-type.shape.length);
  const [dtype, top] = isFloat(type.dtype) ? ["f32", 1] : type.dtype === "bool" ? ["u8", 1] : ["u8", 255];
  const values =
    top === 255
      ? levels
      : dtype === "u8"
        ? levels.map((level) => level >> 7)
        : new Float32Array(levels).map((level) => level / 255);
  return {
    tensor: { dtype, shape, data: values } as Tensor,
    remark: `${CHANNEL_NAMES[channels]}, from 0 to ${top}${backdrop}`,
  };
}
