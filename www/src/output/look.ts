// How a tensor is drawn: as a heat map, in grey, or as a colour picture.

import { isPicture, isPictureSized, matrixPlane, type Plane, picturePlane, type Shown } from "../engine/tensor.ts";

export type Look = "heat" | "grey" | "picture";

export const planeOf = ({ shape }: Shown, look: Look): Plane =>
  (look === "picture" && picturePlane(shape)) || matrixPlane(shape);

/** `isFromPicture` says that an input has been given a picture. Bytes that are all small are labels or counts. */
export function usualLook(tensor: Shown, isFromPicture: boolean): Look {
  if (isPicture(tensor, isFromPicture)) return "picture";
  const { dtype, shape, least, most } = tensor;
  const isGrey = isFromPicture ? least >= -most / 8 : dtype === "u8" && most >= 32;
  return isGrey && isPictureSized(shape, matrixPlane(shape)) ? "grey" : "heat";
}
