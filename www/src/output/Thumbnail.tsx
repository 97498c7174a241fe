import { useLayoutEffect, useRef } from "preact/hooks";
import type { Shown } from "../engine/tensor.ts";
import { rounded } from "../ui/format.ts";
import { paintPlane } from "./paint.ts";

export function Thumbnail({ tensor }: { tensor: Shown }) {
  const ref = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    if (ref.current) paintPlane(ref.current, tensor, 0, Infinity, Infinity);
  }, [tensor]);
  if (tensor.data.length > 1)
    return <canvas class="thumbnail" ref={ref} role="img" aria-label={`A picture of ${tensor.name}`} />;
  return <code class="thumbnail">{tensor.data.length ? rounded(Number(tensor.data[0]), 4) : "empty"}</code>;
}
