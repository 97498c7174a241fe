import type { PluginOptions } from "./plugin/options.ts";
import { plugins } from "./plugin/plugin.ts";

export type { PluginOptions };

/** Lets esbuild import `.nest` files. */
export default function nestling(options?: PluginOptions): { name: string; setup(build: object): void } {
  return plugins.esbuild(options);
}
