// Renders a Markdown file as a page of the manual. This runs in the build, so readers download no Markdown parser.

import { posix } from "node:path";
import Slugger from "github-slugger";
import { Marked, Renderer, type RendererObject } from "marked";
import { encodeLink } from "../share/link.ts";
import { scan } from "../source/language.ts";

export interface ManualPage {
  /** The Markdown file's path in the repository, such as `docs/tutorial.md`. */
  path: string;
  /** The page's file name on the site, such as `tutorial.html`. */
  file: string;
  text: string;
}

/** Their programs start as they come into view. The other pages have dozens each, which wait for a click. */
const STARTING_PAGES = ["docs/why-schedules.md", "docs/embedding.md"];
/** Their programs are large, to show what a directive gains in time. */
const TIMED_PAGES = ["docs/why-schedules.md", "docs/tutorial.md"];

const escaped = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const titleOf = ({ file, text }: ManualPage) =>
  file === "index.html" ? "Overview" : escaped(/^# (.*)/m.exec(text)?.[1].replaceAll("`", "") ?? file);

function highlighted(source: string): string {
  let [html, end] = ["", 0];
  for (const { from, to, className } of scan(source).coloured) {
    html += `${escaped(source.slice(end, from))}<span class="${className}">${escaped(source.slice(from, to))}</span>`;
    end = to;
  }
  return html + escaped(source.slice(end));
}

/**
 * Gives the page's HTML, and a list item for each of its sections.
 * `root` is the address of the repository relative to the page, from which the bundler resolves pictures.
 */
async function renderText(page: ManualPage, pages: ManualPage[], root: string) {
  const slugger = new Slugger();
  const sections: string[] = [];
  const playgroundLinks = new Map<string, string>();
  const pathOf = (href: string) => posix.join(posix.dirname(page.path), href);

  const renderer: RendererObject = {
    heading({ tokens, depth }) {
      const html = this.parser.parseInline(tokens);
      const id = slugger.slug(this.parser.parseInline(tokens, this.parser.textRenderer));
      if (depth === 2) sections.push(`<li><a href="#${id}">${html}</a></li>`);
      return `<h${depth} id="${id}">${html}</h${depth}>\n`;
    },
    link({ href, tokens }) {
      if (/^(#|\w+:)/.test(href)) return false;
      const [path, section] = href.split("#");
      const file = pages.find((target) => target.path === pathOf(path))?.file;
      const html = this.parser.parseInline(tokens);
      if (!file && pathOf(path).startsWith("docs/")) throw new Error(`${page.path} links to ${href}, which is no page`);
      // The site does not hold the repository's other files, so a link to one becomes plain text.
      return file ? `<a href="${file}${section ? `#${section}` : ""}">${html}</a>` : html;
    },
    image: ({ href, text }) => `<img src="${root}/${pathOf(href)}" alt="${escaped(text)}">`,
    code({ text, lang }) {
      const block = `<pre tabindex="0"><code>${lang === "nest" ? highlighted(text) : escaped(text)}</code></pre>\n`;
      const link = playgroundLinks.get(text);
      if (!link) return block;
      const view = /^schedule /m.test(text)
        ? TIMED_PAGES.includes(page.path)
          ? "nest steps"
          : "nest trace"
        : "output";
      const start = STARTING_PAGES.includes(page.path) ? "" : ' start="click"';
      const embed = `<nestling-playground view="${view}"${start}>${block}</nestling-playground>`;
      return `${embed}<p class="run"><a href="../${link}">Open in the playground</a></p>\n`;
    },
    table(token) {
      return `<div class="table" tabindex="0">${Renderer.prototype.table.call(this, token)}</div>\n`;
    },
  };
  const html = await new Marked({
    async: true,
    renderer,
    async walkTokens({ type, ...token }) {
      const { lang, text } = token as { lang?: string; text: string };
      if (type === "code" && lang === "nest" && /^output /m.test(text))
        playgroundLinks.set(text, await encodeLink(text));
    },
  }).parse(page.text);
  return { html, sections };
}

export async function renderPage(page: ManualPage, pages: ManualPage[], root: string): Promise<string> {
  const { html, sections } = await renderText(page, pages, root);
  const contents = pages.map((listed) =>
    listed === page
      ? `<li><a href="${listed.file}" aria-current="page">${titleOf(listed)}</a><ul>${sections.join("")}</ul></li>`
      : `<li><a href="${listed.file}">${titleOf(listed)}</a></li>`,
  );
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${titleOf(page)} · Nestling manual</title>
<link rel="icon" href="/src/shell/logo.svg">
<link rel="stylesheet" href="/src/manual/manual.css">
<script type="module" src="/src/manual/theme.ts"></script>
<script type="module" src="/src/manual/search.ts"></script>
<script src="../embed.js" defer vite-ignore></script>
</head>
<body class="manual">
<header>
<a class="brand" href="index.html"><img src="/src/shell/logo.svg" alt="">Nestling <span>Manual</span></a>
<form role="search">
<input type="search" aria-label="Search the manual" placeholder="Search the manual" autocomplete="off" autocapitalize="off" spellcheck="false">
<div class="results" hidden><p role="status"></p><ul></ul></div>
</form>
<a class="to-playground" href="../">Playground</a>
</header>
<nav aria-label="Pages"><ul>${contents.join("\n")}</ul></nav>
<main>
${html}</main>
</body>
</html>
`;
}
