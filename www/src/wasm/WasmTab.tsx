import "./wasm.css";
import { useMemo, useState } from "preact/hooks";
import { current, isBroken, type Version } from "../state/program.ts";
import { shownVersion, stepCaption } from "../state/steps.ts";
import { bytesText, countText, plural } from "../ui/format.ts";
import { moveFocus, useAnswer } from "../ui/hooks.ts";
import { ExportButton } from "./ExportButton.tsx";
import { isSimd, ModuleView } from "./ModuleView.tsx";
import type { Module } from "./module.worker.ts";
import { modules } from "./modules.ts";
import { PassView, passesOf } from "./PassView.tsx";

/** Long enough for the printer to arrive, which a new worker would have to fetch again. */
const PATIENCE_MILLISECONDS = 3000;
const MODULE = "module";

function Facts({ module: { bytes, memoryBytes, lines } }: { module: Module }) {
  const [functions, simd] = useMemo(
    () => [
      lines.filter((line) => line.startsWith("  (func ")).length,
      lines.filter((line) => isSimd(line.trimStart())).length,
    ],
    [lines],
  );
  return (
    <p class="grows">
      <b>{countText(bytes)} bytes</b>{" "}
      <span class="muted">
        in {plural(functions, "function")}, with {plural(simd, "SIMD instruction")}. It works in{" "}
        {bytesText(memoryBytes)} of memory.
      </span>
    </p>
  );
}

function Lowered({ module, version, step }: { module: Module; version: Version; step: string | null }) {
  const [chosen, setChosen] = useState(MODULE);
  const passes = useMemo(
    () => passesOf([{ name: "scheduled", text: version.compiled.nest.text }, ...module.passes]),
    [module],
  );
  const pass = passes.find(({ name }) => name === chosen);
  return (
    <>
      <div class="toolbar">
        <Facts module={module} />
        {step && <code class="pill">{step}</code>}
        <ExportButton text="Export" />
      </div>
      <div
        class="passes"
        role="toolbar"
        aria-label="Passes"
        onKeyDown={(event) => moveFocus(event, "button", ["ArrowLeft", "ArrowRight"])?.click()}
      >
        {[...passes, { name: MODULE, lines: module.lines, isChanged: true }].map(({ name, lines, isChanged }) => (
          <button
            key={name}
            type="button"
            class={isChanged ? "" : "muted"}
            aria-pressed={name === chosen}
            tabIndex={name === chosen ? 0 : -1}
            onClick={() => setChosen(name)}
          >
            <b>{name}</b> <span class="caption">{isChanged ? plural(lines.length, "line") : "the same"}</span>
          </button>
        ))}
      </div>
      {pass ? <PassView key={chosen} pass={pass} /> : <ModuleView key={module} module={module} version={version} />}
    </>
  );
}

export function WasmTab() {
  const [version, step] = [shownVersion.value, stepCaption.value];
  const { value, error, isPending } = useAnswer(
    async (signal) => {
      await modules.settle(PATIENCE_MILLISECONDS);
      signal.throwIfAborted();
      return version && { version, step, module: await modules.ask((worker) => worker.print(version.request)) };
    },
    [version],
  );
  if (error) return <p class="empty">There is no module: {error}</p>;
  if (!value)
    return <p class="empty">{isBroken.value ? "The module appears once the program compiles." : "Compiling…"}</p>;
  return (
    <div class={`wasm ${current.value ? "" : "outdated"}`} aria-busy={isPending}>
      <Lowered {...value} />
    </div>
  );
}
