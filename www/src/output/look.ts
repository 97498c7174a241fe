// How a tensor is drawn: as a heat map, in grey, or as a colour picture.

import {
  isPicture,
  isPictureSized,
  matrixPlane,
  type Plane,
  picturePlane,
  type ShownTensor,
} from "../engine/tensor.ts";

export type Look = "heat" | "grey" | "picture";

export const planeOf = ({ shape }: ShownTensor, look: Look): Plane =>
  (look === "picture" && picturePlane(shape)) || matrixPlane(shape);

/** `isFromPicture` says that an input has been given a picture. Bytes that are all small are labels or counts. */
export function usualLook(tensor: ShownTensor, isFromPicture: boolean): Look {
  if (isPicture(tensor, isFromPicture)) return "picture";
  const { dtype, shape, min, max } = tensor;
  const isGrey = isFromPicture ? min >= -max / 8 : dtype === "u8" && max >= 32;
  return isGrey && isPictureSized(shape, matrixPlane(shape)) ? "grey" : "heat";
}
