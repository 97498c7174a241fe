import type { PluginOptions } from "./plugin/options.ts";
import { plugins } from "./plugin/plugin.ts";

export type { PluginOptions };

/** Lets Rollup import `.nest` files. */
export default function nestling(options?: PluginOptions): { name: string } {
  return plugins.rollup(options);
}
