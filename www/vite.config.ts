import { defineConfig } from "vite";
import { embed } from "./plugins/embed.ts";
import { firstChunk } from "./plugins/first-chunk.ts";
import { fonts } from "./plugins/fonts.ts";
import { manual } from "./plugins/manual.ts";
import { palettes } from "./plugins/palettes.ts";
import { serviceWorker } from "./plugins/service-worker.ts";

export default defineConfig({
  // Relative addresses let the site work from any folder of a static server.
  base: "./",
  plugins: [fonts(), palettes(), firstChunk(), manual(), embed(), serviceWorker()],
  worker: {
    format: "es",
    rolldownOptions: {
      checks: { bundlerTimings: false },
      // WebKit runs a worker's entry again if a file that it loads later imports it, so the entry holds nothing else.
      output: {
        codeSplitting: { groups: [{ name: "engine", tags: ["$initial"], test: (id) => !/worker\.[jt]s/.test(id) }] },
      },
    },
  },
  // Older targets would have light-dark() rewritten, and the theme switch would stop working.
  build: {
    target: "es2023",
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    // A small font would go into the first download, for characters that few visitors need.
    assetsInlineLimit: (path) => (path.endsWith(".woff2") ? false : undefined),
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 700,
    rolldownOptions: { checks: { bundlerTimings: false } },
  },
});
