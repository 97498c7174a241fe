import { useLayoutEffect, useRef } from "preact/hooks";
import { gridsOf, type ShownTensor } from "../engine/tensor.ts";
import { rounded } from "../ui/format.ts";
import { planeOf, usualLook } from "./look.ts";
import { paint, showImage } from "./paint.ts";

/** `isPicture` says that the input was given a picture. */
export function Thumbnail({ tensor, isPicture }: { tensor: ShownTensor; isPicture: boolean }) {
  const ref = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    if (!ref.current) return;
    const look = tensor.shape.length === 3 ? "picture" : usualLook(tensor, isPicture);
    const side = Math.round(ref.current.clientWidth * devicePixelRatio);
    showImage(ref.current, paint(tensor, look, gridsOf(tensor.shape, planeOf(tensor, look), []), [side, side]).image);
  }, [tensor, isPicture]);
  if (tensor.data.length > 1)
    return <canvas class="thumbnail" ref={ref} role="img" aria-label={`A picture of ${tensor.name}`} />;
  return <code class="thumbnail">{tensor.data.length ? rounded(Number(tensor.data[0]), 4) : "empty"}</code>;
}
