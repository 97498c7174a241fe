// The ratios as an SVG bar chart: a panel for each table, on one logarithmic axis.
import { GROUPS } from "../workloads/index.mjs";
import { figure, sections, summary } from "./report.mjs";

/** @import { Row } from "../types.ts" */

const [WIDTH, LABELS, MARGIN, ROW, HEADING] = [520, 136, 72, 18, 72];
const STYLE = `text { font: 12px system-ui, sans-serif; fill: #24292f } .title { font-weight: 600; font-size: 14px }
.note { fill: #57606a } line { stroke: #d8dee4 } .par { stroke: #57606a } .faster { fill: #2f7d6d } .slower { fill: #c2491d }`;

/** @type {(x: number, y: number, words: string, attributes?: string) => string} */
const text = (x, y, words, attributes = "") => `<text x="${x}" y="${y}" ${attributes}>${words}</text>`;

/**
 * @param {{ title: string, rows: Row[] }} section
 * @param {number[]} range
 */
function panel({ title, rows }, [lowest, highest]) {
  /** @param {number} ratio */
  const x = (ratio) =>
    Math.round(LABELS + ((WIDTH - LABELS - MARGIN) * (Math.log2(ratio) - lowest)) / (highest - lowest));
  const bottom = HEADING + ROW * rows.length;
  const parts = [text(12, 24, title, 'class="title"'), text(12, 42, summary(rows), 'class="note"')];
  for (let power = lowest; power <= highest; power++) {
    const at = x(2 ** power);
    parts.push(`<line x1="${at}" x2="${at}" y1="${HEADING - 4}" y2="${bottom}" ${power ? "" : 'class="par"'}/>`);
    parts.push(
      text(at, HEADING - 9, power < 0 ? `1/${2 ** -power}` : `${2 ** power}×`, 'class="note" text-anchor="middle"'),
    );
  }
  rows.forEach(({ name, ratio, peer }, i) => {
    const top = HEADING + ROW * i;
    parts.push(text(LABELS - 8, top + 12, name, 'text-anchor="end"'));
    if (!ratio) return;
    const [left, right] = [x(Math.min(ratio, 1)), x(Math.max(ratio, 1))];
    parts.push(
      `<rect x="${left}" y="${top + 2}" width="${right - left}" height="12" class="${ratio < 1 ? "slower" : "faster"}"/>`,
    );
    parts.push(text(right + 5, top + 12, `${figure(ratio)} <tspan class="note">${peer?.contender}</tspan>`));
  });
  return { body: parts.join("\n"), height: bottom + 12 };
}

/** @param {Row[]} rows */
export function chart(rows) {
  const powers = rows.flatMap(({ ratio }) => (ratio ? Math.log2(ratio) : []));
  const range = [Math.floor(Math.min(0, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const panels = sections(rows.toSorted((a, b) => GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group))).map((section) =>
    panel(section, range),
  );
  const title = "The fastest peer's time over Nestling's";
  const placed = [];
  let height = 28;
  for (let first = 0; first < panels.length; first += 2) {
    const pair = panels.slice(first, first + 2);
    placed.push(...pair.map(({ body }, i) => `<g transform="translate(${i * WIDTH} ${height})">\n${body}\n</g>`));
    height += Math.max(...pair.map((panel) => panel.height));
  }
  const width = panels.length > 1 ? 2 * WIDTH : WIDTH;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>${title}</title>
<style>${STYLE}</style>
<rect width="100%" height="100%" fill="#fff"/>
${text(12, 22, title, 'class="note"')}
${placed.join("\n")}
</svg>
`;
}
