import type { PluginOptions } from "./plugin/options.ts";
import { plugins } from "./plugin/plugin.ts";

export type { PluginOptions };

/** Lets Vite import `.nest` files. */
export default function nestling(options?: PluginOptions): { name: string } {
  const create = () => plugins.vite(options);
  // Vite bundles workers with a list of plugins of their own.
  return Object.assign(create(), { config: () => ({ worker: { plugins: () => [create()] } }) });
}
