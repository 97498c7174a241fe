import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let the site work from any folder of a static server.
  base: "./",
  worker: { format: "es" },
  // Older targets would have light-dark() rewritten, and the theme switch would stop working.
  build: {
    target: "es2023",
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    chunkSizeWarningLimit: 600,
    rolldownOptions: { checks: { bundlerTimings: false } },
  },
});
