import type { PluginOptions } from "./plugin/options.ts";
import { plugins } from "./plugin/plugin.ts";

export type { PluginOptions };

/** Lets webpack import `.nest` files. */
export default function nestling(options?: PluginOptions): { apply(compiler: object): void } {
  return plugins.webpack(options);
}
