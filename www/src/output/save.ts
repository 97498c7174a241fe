import { DTYPES, type Tensor, writeNpy } from "../../../js/playground.ts";
import { gridsOf, type ShownTensor } from "../engine/tensor.ts";
import { warn } from "../shell/notice.ts";
import { download } from "../ui/download.ts";
import type { ViewProps } from "./Probe.tsx";
import { paint, partOf } from "./paint.ts";

/** Painting takes many bytes for each cell, so a large plane is painted in strips of this many. */
const STRIP_CELLS = 2 ** 20;

export function saveNpy({ name, dtype, shape, data }: ShownTensor) {
  const { bits } = DTYPES[dtype];
  const stored = bits ? Uint16Array.from(data as Float32Array, bits.encode) : data;
  download(`${name}.npy`, writeNpy({ dtype, shape, data: stored } as unknown as Tensor));
}

/** The plane that is shown, whole and with one pixel for each cell. */
export async function savePng({ tensor, look, plane, cell }: ViewProps) {
  const grids = gridsOf(tensor.shape, plane, cell);
  const { rows, columns } = grids[0];
  try {
    const canvas = new OffscreenCanvas(columns, rows);
    const context = canvas.getContext("2d");
    const step = Math.ceil(STRIP_CELLS / columns);
    for (let row = 0; row < rows; row += step) {
      const strip = grids.map((grid) => partOf(grid, [0, row], [columns, Math.min(step, rows - row)]));
      context?.putImageData(paint(tensor, look, strip, [columns, step]).image, 0, row);
    }
    download(`${tensor.name}.png`, await canvas.convertToBlob());
  } catch {
    warn(`This browser cannot make a picture of ${columns} by ${rows} pixels. Download ${tensor.name}.npy instead.`);
  }
}
