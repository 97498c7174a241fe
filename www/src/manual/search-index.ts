// Builds the manual's search index, with one entry for each section. The text is read from the manual's own pages,
// which the service worker caches, so the search works offline and needs no index file.

import MiniSearch from "minisearch";

interface Section {
  address: string;
  page: string;
  heading: string;
  text: string;
}

export interface Hit extends Omit<Section, "text"> {
  /** The text around a match. Every second piece is a matching word. */
  excerpt: string[];
}

const MAX_HITS = 12;
const EXCERPT = { before: 40, length: 150 };
const WORD = /[\p{L}\p{N}_]+/gu;

async function sectionsOf({ href, text: page }: HTMLAnchorElement): Promise<Section[]> {
  const response = await fetch(href);
  if (!response.ok) throw new Error(`${href} is missing`);
  const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const sections: Section[] = [];
  for (const { tagName, id, textContent } of main?.querySelectorAll(":scope > :not(.run)") ?? []) {
    const text = textContent.replace(/\s+/g, " ").trim();
    if (/^H\d$/.test(tagName)) sections.push({ address: `${href}#${id}`, page, heading: text, text: "" });
    else if (sections.length > 0) sections[sections.length - 1].text += `${text} `;
  }
  return sections;
}

function excerptOf(text: string, terms: string[]): string[] {
  // A term holds only letters, digits and underscores, so it needs no escaping in a regular expression.
  const longestFirst = terms.toSorted((a, b) => b.length - a.length);
  const match = new RegExp(`(?<![\\p{L}\\p{N}])(${longestFirst.join("|")})(?![\\p{L}\\p{N}])`, "iu");
  // The excerpt is taken around the longest term, which is likely to be the most specific.
  const position = longestFirst.map((term) => text.toLowerCase().indexOf(term)).find((at) => at >= 0) ?? 0;
  const from = text.lastIndexOf(" ", position - EXCERPT.before) + 1;
  const to = text.indexOf(" ", from + EXCERPT.length);
  return `${from > 0 ? "…" : ""}${to < 0 ? text.slice(from) : `${text.slice(from, to)}…`}`.split(match);
}

/** Reads the pages, and gives the function that searches them. */
export async function indexPages(pages: HTMLAnchorElement[]): Promise<(query: string) => Hit[]> {
  const index = new MiniSearch<Section>({
    idField: "address",
    fields: ["heading", "text"],
    storeFields: ["address", "page", "heading", "text"],
    tokenize: (text) => text.toLowerCase().match(WORD) ?? [],
    // `compute_at` is found by its name, and by each word in it.
    processTerm: (term) => [...new Set([term, ...term.split("_").filter(Boolean)])],
    searchOptions: {
      processTerm: (term) => term,
      combineWith: "AND",
      boost: { heading: 4 },
      prefix: true,
      fuzzy: (term) => (term.length > 4 ? 1 : false),
    },
  });
  index.addAll((await Promise.all(pages.map(sectionsOf))).flat());
  return (query) =>
    index
      .search(query)
      .slice(0, MAX_HITS)
      .map(({ address, page, heading, text, terms }) => ({ address, page, heading, excerpt: excerptOf(text, terms) }));
}
