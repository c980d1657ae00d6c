// Drawing the path from parameters to loss, and its legend.
import { byId, content, html, svg } from "./elements.js";
import { BOX_HEIGHT, layOut, TITLE_HEIGHT } from "./layout.js";
import { linkTo, where } from "./links.js";
import { isOverlaid } from "./tree.js";
import { STATES, shortened, standing } from "./wording.js";

const LONGEST_LABEL = 36;
const LONGEST_FILE = 20;
/** A bare line number would then be taken for one of the file that is open. */
const HAS_SEVERAL_FILES = new Set(content.places.map((place) => place.path)).size > 1;
const FOLD_WIDTH = 20;
const SPREAD_WIDTH = 62;
/** @type {Record<string, string>} */
const LEGEND = { blamed: "the cause", severed: "cuts the gradient", harmed: "harmed", mixed: "partly", ...STATES };

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/** @type {(text: string, font: string) => number} */
const measure = (text, font) => {
  ruler.font = `${font} ${getComputedStyle(byId("diagram")).fontFamily}`;
  return ruler.measureText(text).width;
};

/** @param {Shown} shown */
function captionOf({ part, label, leaves, twins, isFrame }) {
  const { file, cell, line } = content.places[part.place];
  const inFile = HAS_SEVERAL_FILES ? `${shortened(file, LONGEST_FILE)}:${line}` : `line ${line}`;
  const count = part.kind === "repeat" ? ` ×${part.children.length}` : "";
  const isMark = part.kind === "severed" || part.kind === "operation";
  const { tone, text } = standing(leaves);
  const inAll = twins.length > 1 && ["cut", "zero", "nonfinite"].includes(tone) ? `, in all ${twins.length}` : "";
  // A loss's own gradient is always 1.
  const isStart = part.kind === "loss" && (tone === "gradient" || !tone);
  const words = isStart ? ["gradient starts here"] : [part.detail, text + inAll];
  return {
    title: shortened(label, LONGEST_LABEL) + count,
    line: cell ? `cell ${cell}, line ${line}` : inFile,
    detail: isFrame ? "" : words.flatMap((word) => (word ? shortened(word, 32) : [])).join(" · "),
    tone: leaves.some((leaf) => leaf.blamed) && isMark ? "blamed" : isMark ? part.kind : tone,
  };
}

/** @param {Shown} shown */
function widthOf(shown) {
  const { title, line, detail } = captionOf(shown);
  const controls = (shown.part.children.length ? FOLD_WIDTH : 0) + (canSpread(shown) ? SPREAD_WIDTH : 0);
  const top = measure(title, "600 13px") + (shown.isFrame ? 0 : measure(line, "11px") + 12);
  return Math.max(top, measure(detail, "11px")) + 16 + controls;
}

/** @param {Shown} shown */
const canSpread = (shown) => shown.isFrame && isOverlaid(shown.id);

/** @type {(action: string, label: string, hint: string, x: number, width: number, height: number) => SVGElement} */
const control = (action, label, hint, x, width, height) =>
  svg(
    "g",
    { class: "control", "data-action": action, role: "button", "aria-label": hint },
    svg("title", {}, hint),
    svg("rect", { x, width, height }),
    svg("text", { x: x + width / 2, y: height / 2 + 4 }, label),
  );

/** @type {(shown: Shown, rectangle: Rectangle) => SVGElement} */
const drawBox = (shown, { x, y, width, height }) => {
  const { part, isFrame } = shown;
  const { title, line, detail, tone } = captionOf(shown);
  const left = part.children.length ? FOLD_WIDTH + 2 : 8;
  const description = [part.name, detail, where(part.place)].filter(Boolean).join("\n");
  const link = svg(
    "a",
    { ...linkTo(part.place), class: isFrame ? "frame" : `box ${part.kind} ${tone}`, tabindex: -1 },
    svg("title", {}, description),
    svg("rect", { width, height, rx: part.kind === "tensor" || part.kind === "loss" ? 12 : 4 }),
    svg("text", { class: "name", x: left, y: 14.5 }, title),
  );
  if (!isFrame) {
    link.append(svg("text", { class: "line", x: width - 8, y: 14.5 }, line), svg("text", { x: left, y: 28 }, detail));
  }
  const group = svg("g", { "data-id": shown.id, transform: `translate(${x} ${y})` }, link);
  if (part.children.length) {
    link.setAttribute("aria-expanded", String(isFrame));
    const [sign, hint] = isFrame ? ["−", "Fold (Space)"] : ["+", "Unfold (Space)"];
    group.append(control("fold", sign, hint, 0, FOLD_WIDTH, isFrame ? TITLE_HEIGHT : height));
  }
  if (canSpread(shown)) {
    group.append(
      control("spread", "show each", "Show each block (e)", width - SPREAD_WIDTH, SPREAD_WIDTH, TITLE_HEIGHT),
    );
  }
  return group;
};

/** It leaves and meets boxes upright, and keeps to its lane while it passes a row of them. */
/** @type {(route: {x: number, y: number}[], isBroken: boolean) => SVGElement} */
const drawArrow = ([start, ...rest], isBroken) => {
  const half = (Math.sign(rest[0].y - start.y) * BOX_HEIGHT) / 2;
  const steps = rest.map(({ x, y }, index) => {
    const before = rest[index - 1] ?? start;
    const turn = before.y + half * 1.5;
    return `V${before.y + half}C${before.x} ${turn} ${x} ${turn - half / 4} ${x} ${turn + half / 4}V${y - half}`;
  });
  return svg("path", {
    class: `arrow${isBroken ? " broken" : ""}`,
    d: `M${start.x} ${start.y + half}${steps.join("")}`,
  });
};

/** Returns where everything is. @param {View} view */
export function drawDiagram(view) {
  const { rectangles, routes } = layOut(view, widthOf);
  const drawn = (/** @type {boolean} */ frames) =>
    [...rectangles].filter(([shown]) => shown.isFrame === frames).map((each) => drawBox(...each));
  const arrows = routes.map((route, index) => drawArrow(route, view.arrows[index][1].part.kind === "severed"));
  byId("scene").replaceChildren(...arrows, ...drawn(true), ...drawn(false));
  const tones = new Set(view.shown.filter((shown) => !shown.isFrame).map((shown) => captionOf(shown).tone));
  const entries = Object.entries(LEGEND).map(([state, words]) => [state.replace(" ", "-"), words]);
  byId("legend").replaceChildren(
    ...entries.filter(([tone]) => tones.has(tone)).map(([tone, words]) => html("li", { class: tone }, words)),
    html("li", { class: "direction" }, "data flows down, gradient up"),
  );
  return rectangles;
}
