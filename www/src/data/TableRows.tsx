// The first rows of a CSV file as they were read, and which of its columns the input takes.

import { useEffect, useState } from "preact/hooks";
import { plural } from "../ui/format.ts";
import { Scroller } from "../ui/Scroller.tsx";
import type { TablePreview } from "./table.ts";

export function TableRows({ preview, onChoose }: { preview: TablePreview; onChoose(columns: number[]): void }) {
  // A tick shows at once, though a large file takes a while to be read again.
  const [ticked, setTicked] = useState<number[] | null>(null);
  useEffect(() => setTicked(null), [preview]);
  if (!preview.found) {
    return (
      <Scroller class="table-rows" label="The file’s first lines">
        <ol>
          {preview.lines.map((line, at) => (
            <li key={at}>{line}</li>
          ))}
        </ol>
      </Scroller>
    );
  }
  const { height, width, takesOne, columns } = preview.found;
  const chosen = ticked ?? preview.found.chosen;

  function toggle(at: number) {
    const others = takesOne ? [] : chosen.filter((other) => other !== at);
    const next = chosen.includes(at) ? others : [...others, at].sort((a, b) => a - b);
    setTicked(next);
    onChoose(next);
  }

  const classOf = (at: number) => (chosen.includes(at) ? "" : "muted");
  return (
    <div>
      <Scroller class="table-rows" label="The first rows, as they were read">
        <table>
          <thead>
            <tr>
              {columns.map(({ name, kind }, at) => (
                <th key={at} scope="col" class={classOf(at)}>
                  <label title={name}>
                    <input
                      type={takesOne ? "radio" : "checkbox"}
                      name="column"
                      checked={chosen.includes(at)}
                      disabled={kind === "text"}
                      onChange={() => toggle(at)}
                    />
                    <span>{name}</span>
                    {kind !== "numbers" && <span class="pill">{kind}</span>}
                  </label>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {columns[0].cells.map((_, row) => (
              <tr key={row}>
                {columns.map(({ cells }, at) => (
                  <td key={at} class={classOf(at)}>
                    {cells[row]}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <p class="caption">
        {plural(height, "row")} and {plural(width, "column")}
        {width > columns.length && `, of which the first ${columns.length} are shown`}.{" "}
        {chosen.length > 0 && `The input takes the ${takesOne ? "chosen column" : "ticked columns"}.`}
      </p>
    </div>
  );
}
