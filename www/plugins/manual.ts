// Makes a page of the site from the README and from each file of docs/.

import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { normalizePath, type Plugin } from "vite";
import { type ManualPage, renderPage } from "../src/manual/render.ts";

const ROOT = normalizePath(fileURLToPath(new URL("../..", import.meta.url)));
const FOLDER = posix.join(ROOT, "www/manual");

/** The README, then the other pages in the order of the table at its end. A page that the README omits comes last. */
function readPages(): ManualPage[] {
  const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
  const readme = read("README.md");
  const positionInReadme = ({ path }: ManualPage) => (readme.includes(path) ? readme.lastIndexOf(path) : readme.length);
  const docs = readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => ({ path: `docs/${name}`, file: name.replace(/md$/, "html"), text: read(`docs/${name}`) }))
    .sort((a, b) => positionInReadme(a) - positionInReadme(b));
  return [{ path: "README.md", file: "index.html", text: readme }, ...docs];
}

async function render(file: string, root: string): Promise<string | undefined> {
  const pages = readPages();
  const page = pages.find((candidate) => candidate.file === file);
  return page && renderPage(page, pages, root);
}

export function manual(): Plugin {
  const isPage = (id: string) => posix.dirname(normalizePath(id)) === FOLDER && id.endsWith(".html");
  return {
    name: "manual",
    enforce: "pre",
    config() {
      const input = [posix.join(ROOT, "www/index.html"), ...readPages().map(({ file }) => posix.join(FOLDER, file))];
      return { build: { rolldownOptions: { input } } };
    },
    resolveId: (id) => (isPage(id) ? id : undefined),
    load: (id) => (isPage(id) ? render(posix.basename(normalizePath(id)), "../..") : undefined),
    configureServer(server) {
      server.middlewares.use("/manual", async ({ url = "" }, response, next) => {
        const html = await render(url.slice(1) || "index.html", posix.join("/@fs", ROOT));
        if (!html) return next();
        response.setHeader("Content-Type", "text/html").end(await server.transformIndexHtml(`/manual${url}`, html));
      });
    },
  };
}
