// A lesson's text. It may come from anyone, so it becomes elements one token at a time and is never read as HTML,
// and nothing in it makes the browser fetch anything.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { scan } from "../source/language.ts";

const WEB_LINK = /^(https?:\/\/|mailto:)/i;
const PLAYGROUND_LINK = /^#(example=|lesson=|v\d|new$)/;
const INLINE_PICTURE = /^data:image\/(png|jpeg|gif|webp);base64,/i;

/** The parser sees one entity at a time, so it can make nothing but text. */
const decoded = (text: string) =>
  text.replace(/&#?\w+;/g, (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent);

export function Program({ source }: { source: string }) {
  let end = 0;
  const pieces = scan(source).coloured.flatMap(({ from, to, className }) => {
    const plain = source.slice(end, from);
    end = to;
    return [plain, h("span", { class: className }, source.slice(from, to))];
  });
  return <pre>{[...pieces, source.slice(end)]}</pre>;
}

function table({ header, rows }: Tokens.Table) {
  const row = (tag: "th" | "td", cells: Tokens.TableCell[]) =>
    h("tr", null, ...cells.map(({ tokens, align }) => h(tag, { style: { textAlign: align } }, elementsOf(tokens))));
  return (
    <table>
      <thead>{row("th", header)}</thead>
      <tbody>{rows.map((cells) => row("td", cells))}</tbody>
    </table>
  );
}

function link({ href, tokens }: Tokens.Link) {
  if (PLAYGROUND_LINK.test(href)) return <a href={href}>{elementsOf(tokens)}</a>;
  if (!WEB_LINK.test(href)) return elementsOf(tokens);
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {elementsOf(tokens)}
    </a>
  );
}

function elementOf(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "paragraph":
      return <p>{elementsOf(token.tokens)}</p>;
    case "heading":
      return <h4>{elementsOf(token.tokens)}</h4>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, elementsOf(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list": {
      const items = token.items.map(({ tokens }) => h("li", null, elementsOf(tokens)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return table(token);
    case "code":
      return token.lang === "nest" ? <Program source={token.text} /> : <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return link(token);
    case "image":
      if (INLINE_PICTURE.test(token.href)) return <img src={token.href} alt={token.text} />;
      return <span class="muted">[Picture not loaded{token.text && `: ${token.text}`}]</span>;
    case "html": {
      const text = token.text.replace(/<!--.*?-->/gs, "");
      return token.block ? <p>{text}</p> : text;
    }
    case "text":
      return token.tokens ? elementsOf(token.tokens) : decoded(token.text);
    case "escape":
      return token.text;
    case "space":
    case "def":
      return null;
    default:
      return token.raw;
  }
}

const elementsOf = (tokens: Token[]): ComponentChildren[] => (tokens as MarkedToken[]).map(elementOf);

/** With `lead`, the first paragraph starts with that. */
export function Markdown({ tokens, lead }: { tokens: Token[]; lead?: ComponentChildren }) {
  const first = tokens[0] as MarkedToken | undefined;
  const joins = lead !== undefined && (first?.type === "paragraph" || first?.type === "text");
  return (
    <>
      {lead !== undefined && (
        <p>
          {lead} {joins && elementsOf(first.tokens ?? [first])}
        </p>
      )}
      {elementsOf(tokens.slice(joins ? 1 : 0))}
    </>
  );
}

export const InlineMarkdown = ({ text }: { text: string }) => <>{elementsOf(Lexer.lexInline(text))}</>;
