import { defineConfig } from "vite";
import { firstChunk } from "./plugins/first-chunk.ts";
import { fonts } from "./plugins/fonts.ts";
import { manual } from "./plugins/manual.ts";
import { palettes } from "./plugins/palettes.ts";
import { serviceWorker } from "./plugins/service-worker.ts";

export default defineConfig({
  // Relative addresses let the site work from any folder of a static server.
  base: "./",
  plugins: [fonts(), palettes(), firstChunk(), manual(), serviceWorker()],
  worker: {
    format: "es",
    rolldownOptions: {
      checks: { bundlerTimings: false },
      // WebKit runs a worker's first file again if a later one imports it, so what they share gets a file of its own.
      output: { codeSplitting: { groups: [{ name: "shared", minShareCount: 2 }] } },
    },
  },
  // Older targets would have light-dark() rewritten, and the theme switch would stop working.
  build: {
    target: "es2023",
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    // A small font would go into the first download, for letters that few visitors need.
    assetsInlineLimit: (path) => (path.endsWith(".woff2") ? false : undefined),
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 700,
    rolldownOptions: { checks: { bundlerTimings: false } },
  },
});
