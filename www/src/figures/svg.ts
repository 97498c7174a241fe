// Draws a part of the page as an SVG file.
//
// The nest and the tree are HTML, which programs for slides cannot show, even inside a `foreignObject`. So this walks
// the laid-out elements, and writes a `rect` for each box, a `text` for each line of text, and a copy of each inline
// SVG. All styles become plain attributes. It knows only as much CSS as the page's figures use: backgrounds, borders,
// outlines, rings made of shadows, opacity and clipping. What is merely scrolled out of view is drawn too.

import { download } from "../ui/download.ts";

const SVG = "http://www.w3.org/2000/svg";
const MARGIN = 12;
/** Controls that mean nothing on paper. */
const LEFT_OUT = ".figure-button, .handles, .collapse, button.link, .definitions";
/** Where the baseline lies in the box of a line of either of the page's fonts. */
const BASELINE = 0.79;
const SIDES = ["Top", "Right", "Bottom", "Left"] as const;
const STROKES = ["stroke-width", "stroke-linecap", "stroke-linejoin", "stroke-dasharray"];

type Attributes = Record<string, string | number | null>;
type Box = Pick<DOMRect, "x" | "y" | "width" | "height">;

function make(name: string, attributes: Attributes, ...children: (Node | string)[]): SVGElement {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(key, String(typeof value === "number" ? +value.toFixed(2) : value));
  }
  element.append(...children);
  return element;
}

const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const colours = new Map<string, { hex: string; alpha: number }>();

/** Few programs read the colours that `color-mix` gives, so a canvas turns them into plain ones. */
function colourOf(css: string) {
  const known = colours.get(css);
  if (known) return known;
  if (!pixel) throw new Error("this browser has no canvas");
  pixel.clearRect(0, 0, 1, 1);
  pixel.fillStyle = css;
  pixel.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
  const colour = { hex: `#${((red << 16) | (green << 8) | blue).toString(16).padStart(6, "0")}`, alpha: alpha / 255 };
  colours.set(css, colour);
  return colour;
}

const isVisible = (css: string) => css !== "none" && colourOf(css).alpha > 0;

function paint(role: "fill" | "stroke", css: string): Attributes {
  if (!isVisible(css)) return { [role]: "none" };
  const { hex, alpha } = colourOf(css);
  return { [role]: hex, [`${role}-opacity`]: alpha < 1 ? alpha : null };
}

const grown = ({ x, y, width, height }: Box, by: number) => ({
  x: x - by,
  y: y - by,
  width: width + 2 * by,
  height: height + 2 * by,
});

/** The lines of a text node, each with its box. Halving finds where they break. */
function linesOf(node: Text): { text: string; box: DOMRect }[] {
  const range = new Range();
  function select(from: number, to: number) {
    range.setStart(node, from);
    range.setEnd(node, to);
    return range;
  }
  const spans: { from: number; to: number; top: number }[] = [];
  function split(from: number, to: number) {
    const tops = [...select(from, to).getClientRects()].flatMap(({ top, width }) => (width > 0 ? top : []));
    if (tops.length === 0) return;
    const last = spans.at(-1);
    if (to - from > 1 && tops.some((top) => top !== tops[0])) {
      split(from, (from + to) >> 1);
      split((from + to) >> 1, to);
    } else if (last?.top === tops[0]) last.to = to;
    else spans.push({ from, to, top: tops[0] });
  }
  split(0, node.length);
  return spans.flatMap(({ from, to }) => {
    const whole = node.data.slice(from, to);
    const [text, start] = [whole.trim(), to - whole.trimStart().length];
    return text ? { text, box: select(start, start + text.length).getBoundingClientRect() } : [];
  });
}

class Drawing {
  readonly definitions = new Map<string, SVGElement>();
  readonly families = new Set<string>();
  readonly #extent = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };

  get bounds(): Box {
    const { left, top, right, bottom } = this.#extent;
    return left > right ? new DOMRect() : { x: left, y: top, width: right - left, height: bottom - top };
  }

  #cover({ x, y, width, height }: Box) {
    const { left, top, right, bottom } = this.#extent;
    Object.assign(this.#extent, {
      left: Math.min(left, x),
      top: Math.min(top, y),
      right: Math.max(right, x + width),
      bottom: Math.max(bottom, y + height),
    });
  }

  #clip(outline: Attributes): Attributes {
    const id = `clip-${this.definitions.size}`;
    this.definitions.set(id, make("clipPath", { id }, make("rect", outline)));
    return { "clip-path": `url(#${id})` };
  }

  #font(style: CSSStyleDeclaration, zoom: number): Attributes {
    this.families.add(style.fontFamily);
    return {
      "font-family": style.fontFamily,
      "font-size": Number.parseFloat(style.fontSize) * zoom,
      "font-weight": style.fontWeight === "400" ? null : style.fontWeight,
      "font-style": style.fontStyle === "normal" ? null : style.fontStyle,
    };
  }

  /** A fill may be a pattern, which the file must then hold too. */
  #fill(css: string): Attributes {
    const pattern = document.getElementById(/^url\(.*#([\w-]+)/.exec(css)?.[1] ?? "");
    if (!pattern) return paint("fill", css);
    if (!this.definitions.has(pattern.id)) this.definitions.set(pattern.id, this.#shape(pattern));
    return { fill: `url(#${pattern.id})` };
  }

  #shape(element: Element): SVGElement {
    const style = getComputedStyle(element);
    const kept = [...element.attributes].filter(({ name }) => !/^(class|style|role|aria-.*)$/.test(name));
    const attributes: Attributes = {
      ...Object.fromEntries(kept.map(({ name, value }) => [name, value])),
      ...this.#fill(style.fill),
      ...paint("stroke", style.stroke),
      opacity: style.opacity === "1" ? null : style.opacity,
    };
    for (const name of isVisible(style.stroke) ? STROKES : []) {
      attributes[name] = style.getPropertyValue(name).replaceAll("px", "");
    }
    if (element.localName !== "text") {
      return make(element.localName, attributes, ...[...element.children].map((child) => this.#shape(child)));
    }
    // Not every program knows `dominant-baseline`.
    const dy = style.dominantBaseline === "central" ? 0.36 * Number.parseFloat(style.fontSize) : null;
    const text = { ...this.#font(style, 1), "text-anchor": style.textAnchor, dy };
    const written = (more: Attributes) => make("text", { ...attributes, ...text, ...more }, element.textContent ?? "");
    // Nor `paint-order`, by which a label has a halo.
    return style.paintOrder.startsWith("stroke")
      ? make("g", {}, written({}), written({ stroke: "none" }))
      : written({});
  }

  #inlineSvg(svg: SVGSVGElement, box: DOMRect): SVGElement {
    const view = svg.viewBox.baseVal;
    const scale = Math.min(box.width / view.width, box.height / view.height);
    const x = box.x + (box.width - scale * view.width) / 2 - scale * view.x;
    const y = box.y + (box.height - scale * view.height) / 2 - scale * view.y;
    const transform = `translate(${x.toFixed(2)} ${y.toFixed(2)}) scale(${+scale.toFixed(4)})`;
    return make("g", { transform }, ...[...svg.children].map((child) => this.#shape(child)));
  }

  #box(box: DOMRect, style: CSSStyleDeclaration, isFocused: boolean): SVGElement[] {
    const radius = Math.min(Number.parseFloat(style.borderTopLeftRadius), box.width / 2, box.height / 2);
    const outline = (by: number) => ({ ...grown(box, by), rx: radius > 0 ? Math.max(0, radius + by) : null });
    const ring = (by: number, pen: Attributes) => make("rect", { ...outline(by), fill: "none", ...pen });
    const drawn: SVGElement[] = [];
    if (isVisible(style.backgroundColor)) {
      drawn.push(make("rect", { ...outline(0), ...paint("fill", style.backgroundColor) }));
    }

    const borders = SIDES.map((side) => {
      const [width, colour] = [Number.parseFloat(style[`border${side}Width`]), style[`border${side}Color`]];
      const dashes = style[`border${side}Style`] === "solid" ? null : `${3 * width} ${2 * width}`;
      const pen = { ...paint("stroke", colour), "stroke-width": width, "stroke-dasharray": dashes };
      return width > 0 && isVisible(colour) ? { width, pen, key: JSON.stringify(pen) } : null;
    });
    // A box with four borders has a ring like its right one, and a line along each side that differs from that.
    const all = borders.includes(null) ? null : borders[1];
    if (all) drawn.push(ring(-all.width / 2, all.pen));
    borders.forEach((border, side) => {
      if (!border || border.key === all?.key) return;
      const { x, y, width, height } = grown(box, -border.width / 2);
      const across = (at: number) => ({ x1: box.left, x2: box.right, y1: at, y2: at });
      const down = (at: number) => ({ x1: at, x2: at, y1: box.top, y2: box.bottom });
      const ends = [across(y), down(x + width), across(y + height), down(x)][side];
      drawn.push(make("line", { ...ends, ...border.pen, ...(radius > 0 && this.#clip(outline(0))) }));
    });

    const [, colour, spread] = /^(.*?\)) 0px 0px 0px ([\d.]+)px$/.exec(style.boxShadow) ?? [];
    if (colour) drawn.push(ring(Number(spread) / 2, { ...paint("stroke", colour), "stroke-width": spread }));
    if (style.outlineStyle === "solid" && !isFocused) {
      const [width, offset] = [style.outlineWidth, style.outlineOffset].map(Number.parseFloat);
      drawn.push(ring(offset + width / 2, { ...paint("stroke", style.outlineColor), "stroke-width": width }));
    }
    return drawn;
  }

  /** `isClipped` tells that an ancestor bounds what is seen of it. */
  draw(element: Element, isClipped = false): SVGElement[] {
    const style = getComputedStyle(element);
    const isHidden = style.display === "none" || style.opacity === "0" || style.clipPath !== "none";
    if (isHidden || element.matches(LEFT_OUT)) return [];
    const box = element.getBoundingClientRect();
    const isSvg = element instanceof SVGSVGElement;
    const own = isSvg ? [this.#inlineSvg(element, box)] : this.#box(box, style, element === document.activeElement);
    const overflows = element.scrollWidth > element.clientWidth || element.scrollHeight > element.clientHeight;
    const clips = style.overflowX === "hidden" && overflows;
    if ((own.length > 0 || clips) && !isClipped) this.#cover(box);

    const inner = [...(isSvg ? [] : element.childNodes)].flatMap((child) => {
      if (child instanceof Element) return this.draw(child, isClipped || clips);
      if (!(child instanceof Text) || !child.data.trim()) return [];
      const font = { ...this.#font(style, element.currentCSSZoom ?? 1), ...paint("fill", style.color) };
      return linesOf(child).map(({ text, box: line }) => {
        if (!isClipped && !clips) this.#cover(line);
        // With its length given, a line keeps its place in whatever font stands in for the page's.
        const place = { x: line.x, y: line.y + BASELINE * line.height, textLength: line.width };
        return make("text", { ...place, lengthAdjust: "spacingAndGlyphs", ...font }, text);
      });
    });
    const drawn = [...own, ...(clips ? [make("g", this.#clip(grown(box, 0)), ...inner)] : inner)];
    return style.opacity === "1" ? drawn : [make("g", { opacity: style.opacity }, ...drawn)];
  }
}

/** The rules of those of the fonts that the page's styles hold whole. */
function fontRules(families: Set<string>): string {
  const rules = [...document.styleSheets].flatMap((sheet) =>
    sheet.href?.startsWith(location.origin) === false ? [] : [...sheet.cssRules],
  );
  return rules
    .filter((rule) => rule instanceof CSSFontFaceRule && rule.cssText.includes("data:"))
    .filter((rule) => [...families].some((family) => rule.cssText.includes(family.split(",")[0])))
    .map((rule) => rule.cssText)
    .join("\n");
}

function backgroundBehind(element: Element | null): string {
  if (!element) return "white";
  const { backgroundColor } = getComputedStyle(element);
  return colourOf(backgroundColor).alpha === 1 ? backgroundColor : backgroundBehind(element.parentElement);
}

/** The file's text. It shows the part of the viewport that is `within`, or else all that is drawn, with a margin. */
export function svgOf(element: Element, title: string, within?: Box): string {
  const drawing = new Drawing();
  const shapes = drawing.draw(element);
  const { x, y, width, height } = within ?? grown(drawing.bounds, MARGIN);
  const size = { width: Math.ceil(width), height: Math.ceil(height) };
  const svg = make(
    "svg",
    { ...size, viewBox: `0 0 ${size.width} ${size.height}`, role: "img" },
    make("title", {}, title),
    make("style", {}, `${fontRules(drawing.families)}\ntext { white-space: pre; font-variant-ligatures: none; }`),
    make("defs", {}, ...drawing.definitions.values()),
    make("rect", { ...size, ...paint("fill", backgroundBehind(element)) }),
    make("g", { transform: `translate(${(-x).toFixed(2)} ${(-y).toFixed(2)})` }),
  );
  for (const shape of shapes) svg.lastChild?.appendChild(shape);
  return new XMLSerializer().serializeToString(svg);
}

export function saveSvg(element: Element, name: string) {
  download(`${name.replaceAll(" ", "-")}.svg`, svgOf(element, `The ${name}`));
}
