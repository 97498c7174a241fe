/** A rounded rectangle as SVG path data, so that thousands of cells can be one element. */
export function cellPath(x: number, y: number, width: number, height: number): string {
  const r = Math.min(4, width / 6, height / 6);
  if (r < 1) return `M${x} ${y}h${width}v${height}h${-width}z`;
  const [w, h] = [width - 2 * r, height - 2 * r];
  return `M${x + r} ${y}h${w}q${r} 0 ${r} ${r}v${h}q0 ${r} ${-r} ${r}h${-w}q${-r} 0 ${-r} ${-r}v${-h}q0 ${-r} ${r} ${-r}z`;
}

/** Collects path data under class names. */
export class Layers extends Map<string, string> {
  add(name: string, path: string) {
    this.set(name, (this.get(name) ?? "") + path);
  }
}
