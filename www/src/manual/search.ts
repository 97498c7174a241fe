// The manual's search field. The index is made when the field is first used.

import type { Hit } from "./search-index.ts";

const form = document.querySelector("form[role=search]") as HTMLFormElement;
const field = form.querySelector("input") as HTMLInputElement;
const results = form.querySelector(".results") as HTMLElement;
const [status, list] = results.children;

let index: Promise<(query: string) => Hit[]> | null = null;

function loadIndex() {
  const pages = [...document.querySelectorAll<HTMLAnchorElement>("nav > ul > li > a")];
  index ??= import("./search-index.ts").then(({ indexPages }) => indexPages(pages));
  return index.catch(() => {
    index = null;
  });
}

function element(tag: string, ...children: (Node | string)[]) {
  const created = document.createElement(tag);
  created.append(...children);
  return created;
}

function itemOf({ address, page, heading, excerpt }: Hit) {
  const link = element(
    "a",
    element("b", page === heading ? page : `${page} › ${heading}`),
    element("span", ...excerpt.map((piece, position) => (position % 2 ? element("mark", piece) : piece))),
  );
  link.setAttribute("href", address);
  return element("li", link);
}

async function showHits() {
  const search = await loadIndex();
  const query = field.value.trim();
  const hits = search?.(query) ?? [];
  const count = hits.length > 0 ? "The best matches come first." : `Nothing was found for “${query}”.`;
  status.textContent = search ? count : "The manual could not be searched. Check the connection.";
  list.replaceChildren(...hits.map(itemOf));
  results.hidden = query === "" || !form.matches(":focus-within");
}

function hide() {
  results.hidden = true;
}

field.addEventListener("focus", showHits);
field.addEventListener("input", showHits);
list.addEventListener("click", hide);
for (const type of ["pointerdown", "focusin"]) {
  addEventListener(type, ({ target }) => form.contains(target as Node) || hide());
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await showHits();
  list.querySelector("a")?.click();
});

form.addEventListener("keydown", (event) => {
  const stops = [field, ...list.querySelectorAll("a")];
  const shift = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (shift) {
    event.preventDefault();
    stops.at((stops.indexOf(event.target as HTMLInputElement) + shift) % stops.length)?.focus();
  } else if (event.key === "Escape") {
    field.value = "";
    field.focus();
    hide();
  }
});
