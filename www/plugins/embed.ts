// Builds embed.js. Other sites name it, so it has no hash, and as a classic script it loads without CORS headers.

import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import type { Plugin } from "vite";

const FILE = "embed.js";

async function code(): Promise<string> {
  const entryPoints = [fileURLToPath(new URL("../src/embed/element.ts", import.meta.url))];
  return (await build({ entryPoints, bundle: true, minify: true, format: "iife", write: false })).outputFiles[0].text;
}

export function embed(): Plugin {
  return {
    name: "embed",
    async generateBundle() {
      this.emitFile({ type: "asset", fileName: FILE, source: await code() });
    },
    configureServer(server) {
      server.middlewares.use(`/${FILE}`, async (_request, response) => {
        response.setHeader("Content-Type", "text/javascript").end(await code());
      });
    },
  };
}
