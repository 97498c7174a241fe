// Nestling with its automatic schedule and without any, for the survey `unscheduled`.
import { sourceOf } from "../workloads/index.mjs";
import { buildSource } from "./nestling.mjs";

/** @import { Problem } from "../types.ts" */

export { start } from "./nestling.mjs";

export const spellings = () => ({ auto: { schedule: "auto" }, none: { schedule: "none" } });

/** @param {Problem & { schedule: "auto" | "none" }} spelling */
export async function build(spelling) {
  return (await buildSource(spelling, sourceOf(spelling.workload), spelling.schedule)).runnable;
}
