// The kernel as a point under what this device can do at best.

import { bytesText, figure, plural } from "../ui/format.ts";
import { Chart, type Scales } from "./Chart.tsx";
import { pins } from "./pinned.ts";
import type { Rates } from "./rates.ts";
import type { Ceilings } from "./roof.ts";

interface Point {
  kind: "kernel" | "plain" | "pinned";
  text: string;
  /** Operations for each byte. */
  intensity: number;
  gflops: number;
}

const pointOf = (kind: Point["kind"], text: string, rates: Rates | null): Point[] =>
  rates?.gflops && rates.gigabytes
    ? [{ kind, text, intensity: rates.gflops / rates.gigabytes, gflops: rates.gflops }]
    : [];

const percent = (share: number) => (share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);

function finding({ gflops, gigabytes }: Rates, ceilings: Ceilings): string {
  const ofReading = gigabytes / ceilings.workingSetBandwidth;
  const reading = `${percent(ofReading)} of the ${figure(ceilings.workingSetBandwidth)} GB/s at which this device reads ${bytesText(ceilings.bytes)}`;
  if (gflops === null)
    return `It has no float operations, or their count depends on the data, so it has no point here. It moves data at ${reading}.`;
  const ofArithmetic = gflops / ceilings.gflops;
  if (Math.max(ofArithmetic, ofReading) > 1.1) {
    return "It stands above the roof: it skips some of the work as written, or the device was busy while the roof was measured.";
  }
  return ofArithmetic >= ofReading
    ? `Arithmetic is its roof: it reaches ${percent(ofArithmetic)} of this device’s ${figure(ceilings.gflops)} GFLOP/s.`
    : `Moving data is its roof: it reaches ${reading}.`;
}

function Dot({ point: { kind, text, intensity, gflops }, x, y, isLate }: { point: Point; isLate: boolean } & Scales) {
  const isPin = kind === "pinned";
  return (
    <g class={`dot ${kind}`} transform={`translate(${x(intensity) + (isPin ? (isLate ? 17 : -17) : 0)} ${y(gflops)})`}>
      {isPin && <path d={`M0 0h${isLate ? -17 : 17}`} />}
      <circle r={isPin ? 8.5 : 5.5} />
      <text
        x={isPin ? 0 : isLate ? -11 : 11}
        y={kind === "plain" ? 14 : 4}
        text-anchor={isPin ? "middle" : isLate ? "end" : "start"}
      >
        {text}
      </text>
    </g>
  );
}

export function Roofline({ ceilings, rates, plain }: { ceilings: Ceilings; rates: Rates; plain: Rates | null }) {
  const { gflops: peak, workingSetBandwidth, memoryBandwidth } = ceilings;
  const points = [
    ...pins.value.flatMap((pin) => pointOf("pinned", String(pin.number), pin)),
    ...pointOf("plain", "plain loops", plain && plain.milliseconds > 1.3 * rates.milliseconds ? plain : null),
    ...pointOf("kernel", "this kernel", rates),
  ];
  const intensities = points.map(({ intensity }) => intensity);
  const low = Math.min(peak / workingSetBandwidth / 20, ...intensities.map((intensity) => intensity / 3));
  const high = Math.max((20 * peak) / memoryBandwidth, ...intensities.map((intensity) => 3 * intensity));
  const floor = Math.min(
    low * Math.min(memoryBandwidth, workingSetBandwidth),
    ...points.map(({ gflops }) => gflops / 3),
  );
  const top = 2.5 * Math.max(peak, ...points.map(({ gflops }) => gflops));

  function draw({ x, y }: Scales) {
    const slope = (bandwidth: number) => `M${x(low)} ${y(low * bandwidth)}L${x(peak / bandwidth)} ${y(peak)}`;
    const roof = `${slope(workingSetBandwidth)}H${x(high)}`;
    return (
      <>
        <path class="under-roof" d={`${roof}V${y(floor)}H${x(low)}z`} />
        <path class="roof memory" d={slope(memoryBandwidth)} />
        <path class="roof" d={roof} />
        <text class="roof-label" x={x(high) - 2} y={y(peak) - 7} text-anchor="end">
          {ceilings.dtype} multiply-adds: {figure(peak)}
        </text>
        {points.map((point) => (
          <Dot key={point.text} {...{ point, x, y }} isLate={point.intensity > Math.sqrt(low * high)} />
        ))}
      </>
    );
  }

  return (
    <>
      <Chart
        label={`A roofline for ${plural(ceilings.threads, "thread")}`}
        across={{ title: "operations for each byte in and out", low, high, isLogarithmic: true, text: String }}
        up={{ title: "GFLOP/s", low: floor, high: top, isLogarithmic: true, text: String }}
        draw={draw}
      />
      <p class="roof-key caption">
        {workingSetBandwidth !== memoryBandwidth && (
          <span>
            <i /> reading {bytesText(ceilings.bytes)}: {figure(workingSetBandwidth)} GB/s
          </span>
        )}
        <span>
          <i class={workingSetBandwidth === memoryBandwidth ? "" : "memory"} /> main memory: {figure(memoryBandwidth)}{" "}
          GB/s
        </span>
      </p>
      <p>{finding(rates, ceilings)}</p>
    </>
  );
}
