import "./speed.css";
import { useEffect } from "preact/hooks";
import { FigureButton } from "../figures/FigureButton.tsx";
import { NoResult } from "../output/OutputTab.tsx";
import { isStale, plainMilliseconds, result, timing } from "../state/run.ts";
import { availableThreads, threads } from "../state/threads.ts";
import { plural } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Select } from "../ui/Select.tsx";
import { range } from "../ui/shape.ts";
import { Figures } from "./Figures.tsx";
import { Pins } from "./Pins.tsx";
import { addPin } from "./pinned.ts";
import { profile, startProfile } from "./profile.ts";
import { Roofline } from "./Roofline.tsx";
import { ratesOf } from "./rates.ts";
import { Shares } from "./Shares.tsx";
import { Tune } from "./Tune.tsx";

function threadsText(): string {
  if (!crossOriginIsolated)
    return "Threads are not available, since this page is not cross-origin isolated. Kernels run on one.";
  if (availableThreads === 1) return "Threads are not available, since this browser offers one core.";
  const found = result.value;
  if (!found || isStale.value) return "";
  const uses = `This kernel uses ${plural(found.threads, "thread")}`;
  if (found.warnings.length > 0 || found.threads === threads.value) return found.warnings[0] ?? `${uses}.`;
  if (found.threads > 1) return `${uses}: its parallel loops have no work for more.`;
  return `${uses}: it has no parallel loop with work to share.`;
}

function Threads() {
  return (
    <div class="toolbar">
      {availableThreads > 1 && (
        <Select
          label="Threads"
          isLabelShown
          value={threads.value}
          options={range(availableThreads, 1).map((count) => [count, String(count)] as const)}
          onChange={(count) => {
            threads.value = count;
          }}
        />
      )}
      <p class="caption grows">{threadsText()}</p>
    </div>
  );
}

export function SpeedTab() {
  const found = result.value;
  useEffect(() => {
    if (found && !isStale.peek()) startProfile(found.version);
  }, [found]);
  if (!found) return <NoResult />;

  const { version } = found;
  const [time, plain] = [timing.value, plainMilliseconds.value];
  const rates = time && ratesOf(version.compiled, time.milliseconds);
  const { ceilings, obstacle } = profile.value ?? {};
  const canPin = time !== null && !isStale.value;
  return (
    <div class={`speed ${isStale.value ? "outdated" : ""}`}>
      <div class="speed-head">
        {time && rates ? <Figures timing={time} rates={rates} plain={plain} /> : <div class="speed-figures" />}
        <Threads />
      </div>
      <section aria-label="Roofline">
        <header>
          <h3>Roofline</h3>
          <span class="caption">measured on this device{ceilings && `, on ${plural(ceilings.threads, "thread")}`}</span>
          {ceilings && rates && <FigureButton name="roofline" within="section" />}
        </header>
        {ceilings && rates ? (
          <Roofline ceilings={ceilings} rates={rates} plain={plain ? ratesOf(version.compiled, plain) : null} />
        ) : (
          <p class="chart placeholder caption">{obstacle ? `Not measured: ${obstacle}.` : "Measuring this device…"}</p>
        )}
      </section>
      <Tune />
      <section aria-label="Stored stages">
        <header>
          <h3>Stored stages</h3>
          <span class="caption">each one’s share of the time</span>
        </header>
        {profile.value?.version === version && time && <Shares profile={profile.value} whole={time.milliseconds} />}
      </section>
      <section aria-label="Pinned">
        <header>
          <h3 class="grows">Pinned</h3>
          <button
            type="button"
            class="button"
            disabled={!canPin}
            onClick={() => time && addPin(version, time, found.threads)}
          >
            <Icon name="pin" /> Pin this result
          </button>
        </header>
        <Pins version={version} milliseconds={time?.milliseconds ?? null} />
      </section>
    </div>
  );
}
