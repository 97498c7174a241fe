import "./wasm.css";
import { openSizesIn } from "../source/open-sizes.ts";
import type { Version } from "../state/program.ts";
import { Dialog } from "../ui/Dialog.tsx";
import { download } from "../ui/download.ts";
import { bytesText, sizesText } from "../ui/format.ts";
import { useAnswer } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { modules } from "./modules.ts";

const PURPOSES: Record<string, string> = {
  "kernel.wasm": "the module, for any engine with SIMD",
  "kernel.fma.wasm": "the same with fused multiply-adds",
  "kernel.js": "loads the module that the engine can run",
  "kernel.d.ts": "its types",
  "example.js": "the snippet below",
  "kernel.nest": "the program",
  "package.json": "tells Node that these are modules",
};

export function ExportDialog({ version: { request }, onClose }: { version: Version; onClose(): void }) {
  const { value, error } = useAnswer(() => modules.ask((worker) => worker.export(request)), [request]);
  const open = openSizesIn(request.source).map(({ name }) => name);
  const sizes = sizesText(Object.fromEntries(Object.entries(request.sizes).filter(([name]) => !open.includes(name))));
  return (
    <Dialog class="export-dialog" heading="Export this kernel" onClose={onClose}>
      <p class="muted">
        It needs no Nestling, and runs in browsers and Node.
        {open.length > 0 && ` It can be resized in ${open.join(", ")}.`}
        {sizes && (
          <>
            <br />
            These sizes are fixed: {sizes}.
          </>
        )}
      </p>
      {value ? (
        <>
          <table aria-label="Files">
            <tbody>
              {value.files.map(([name, bytes]) => (
                <tr key={name}>
                  <th scope="row">
                    <code>{name}</code>
                  </th>
                  <td class="muted">{PURPOSES[name]}</td>
                  <td>{bytesText(bytes)}</td>
                </tr>
              ))}
            </tbody>
          </table>
          <Scroller class="snippet" label="Snippet">
            <pre>
              {value.snippet.split(/(\/\/.*)/).map((part, at) => (
                <span key={at} class={at % 2 ? "muted" : ""}>
                  {part}
                </span>
              ))}
            </pre>
          </Scroller>
          <div class="toolbar">
            <p class="caption grows">
              Unpack it, then try <code>node kernel/example.js</code>
            </p>
            <button type="button" class="button primary" onClick={() => download("kernel.zip", value.zip)}>
              <Icon name="download" /> Download kernel.zip
            </button>
          </div>
        </>
      ) : (
        <p class="empty" role="status">
          {error ? `It cannot be exported: ${error}` : "Compiling…"}
        </p>
      )}
    </Dialog>
  );
}
