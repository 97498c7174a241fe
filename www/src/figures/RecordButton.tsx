import { useEffect, useRef, useState } from "preact/hooks";
import { warn } from "../shell/notice.ts";
import { Icon } from "../ui/Icon.tsx";

type Phase = "idle" | "recording" | "encoding";

const TEXTS = { idle: "Record", recording: "Stop recording", encoding: "Encoding…" };

/** Records a live output, and downloads it as an animation. The code for that is fetched at the first click. */
export function RecordButton() {
  const [phase, setPhase] = useState<Phase>("idle");
  const controllers = useRef<{ end: AbortController; cancel: AbortController } | null>(null);
  useEffect(() => () => controllers.current?.cancel.abort(), []);

  async function start() {
    const [end, cancel] = [new AbortController(), new AbortController()];
    controllers.current = { end, cancel };
    setPhase("recording");
    try {
      const { record } = await import("./record.ts");
      await record({ end: end.signal, cancel: cancel.signal, onEncoding: () => setPhase("encoding") });
    } catch (error) {
      if (!cancel.signal.aborted) warn(`The animation could not be made: ${(error as Error).message}.`);
    }
    setPhase("idle");
  }

  return (
    <button
      type="button"
      class="quiet"
      title="Download what plays next as an animation"
      aria-pressed={phase === "recording"}
      aria-disabled={phase === "encoding"}
      onClick={() => (phase === "idle" ? start() : controllers.current?.end.abort())}
    >
      <Icon name={phase === "recording" ? "stop" : "download"} /> {TEXTS[phase]}
    </button>
  );
}
