// Drawing the page, and answering the pointer and the keyboard.
import { around, bringIntoView, camera, fit, followPointer, pan, zoom } from "./camera.js";
import { drawChart, scrollChartToVictim } from "./chart.js";
import { drawDiagram } from "./diagram.js";
import { byId, content, html } from "./elements.js";
import { drawHeader } from "./header.js";
import { closeExcerpt, followLinks } from "./links.js";
import { currentView, foldAsAtFirst, reveal, spreadOut, toggleFold } from "./tree.js";

const ZOOM_STEP = 1.25;
const PAN_STEP = 60;
/** One that is shorter leaves more of a narrow pane to the chart. */
const SHORT_DIAGRAM = 260;
const NO_LIBRARY =
  "This gradpath was built without dagre, which lays out the diagram. Install it again where npm can reach its registry.";
/** @type {Record<string, [number, number]>} */
const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

/** @type {Map<Shown, Rectangle>} */
let placed = new Map();

function redraw() {
  const view = currentView();
  drawChart(view);
  placed = drawDiagram(view);
}

/** @param {number} id */
const rectangleOf = (id) => [...placed].find(([shown]) => shown.twins.includes(id))?.[1];
/** @param {number} id */
const linkOf = (id) => /** @type {SVGElement | null} */ (document.querySelector(`[data-id="${id}"] > a`));
/** @param {EventTarget | null} target */
const idOf = (target) => Number(/** @type {Element} */ (target).closest("[data-id]")?.getAttribute("data-id") ?? NaN);

/** The box of the first cause, or else of a victim. */
function fault() {
  const boxes = [...placed.keys()].filter((shown) => !shown.isFrame);
  const blamed = boxes.filter((box) => box.leaves.some((leaf) => leaf.blamed));
  return (
    blamed.find((box) => box.part.place === content.causes[0]?.place) ??
    boxes.find((box) => box.leaves.some((leaf) => leaf.victim)) ??
    blamed[0] ??
    boxes.find((box) => box.part.kind === "severed") ??
    boxes[0]
  );
}

const showAll = () => fit(around([...placed.values()]));
const showFault = () => fit(around([...placed.values()]), placed.get(fault()));

function reset() {
  foldAsAtFirst();
  redraw();
  document.body.classList.toggle("short", around([...placed.values()]).height < SHORT_DIAGRAM);
  showFault();
  scrollChartToVictim();
}

/** @param {number} id */
function select(id) {
  const rectangle = rectangleOf(id);
  if (rectangle) bringIntoView(rectangle);
  linkOf(id)?.focus({ preventScroll: true });
}

/** Folds or unfolds, and keeps the part where it was on the screen. @type {(id: number, change: (id: number) => void) => void} */
const refold = (id, change) => {
  const before = rectangleOf(id);
  if (!before || !content.parts[id].children.length) return;
  change(id);
  redraw();
  const after = rectangleOf(id) ?? before;
  pan((before.x - after.x) * camera.scale, (before.y - after.y) * camera.scale);
  select(id);
};

/** Up and down go through everything in reading order, so nothing is out of reach. */
/** @type {(id: number, direction: [number, number]) => void} */
const move = (id, [dx, dy]) => {
  const order = [...placed].sort(([, a], [, b]) => (dy ? a.y - b.y || a.x - b.x : a.x - b.x));
  const row = dy ? order : order.filter(([, each]) => each.y === rectangleOf(id)?.y);
  const index = row.findIndex(([shown]) => shown.id === id);
  select((index < 0 ? fault() : (row[index + dx + dy] ?? row[index])[0]).id);
};

let matchNumber = 0;

/** Unfolds the way to a match. Of a module that matches, the parts are not counted again. @param {number} step */
function search(step) {
  const query = /** @type {HTMLInputElement} */ (byId("search")).value.trim().toLowerCase();
  /** @type {(id: number) => number[]} */
  const matchesIn = (id) => {
    const { name, detail, children } = content.parts[id];
    const isShowable = !content.roots.includes(id) || rectangleOf(id);
    return isShowable && `${name} ${detail}`.toLowerCase().includes(query) ? [id] : children.flatMap(matchesIn);
  };
  foldAsAtFirst();
  redraw();
  const matches = query ? content.roots.flatMap(matchesIn) : [];
  matchNumber = step && matches.length ? (matchNumber + step + matches.length) % matches.length : 0;
  byId("found").textContent = matches.length ? `${matchNumber + 1} of ${matches.length}` : query && "none";
  if (!matches.length) return showFault();
  const id = matches[matchNumber];
  reveal(id);
  redraw();
  // The first block of a repeat has no box but the repeat's.
  const shown = rectangleOf(id) ? id : content.parts.findIndex((part) => part.children.includes(id));
  linkOf(shown)?.classList.add("match");
  fit(around([...placed.values()]), rectangleOf(shown));
  camera.wasMoved = true;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const id = idOf(event.target);
  const direction = DIRECTIONS[event.key];
  /** @type {Record<string, () => void>} */
  const keys = { Escape: closeExcerpt };
  if (event.target === byId("search")) {
    keys.Enter = () => search(event.shiftKey ? -1 : 1);
    keys.ArrowDown = () => select(idOf(document.querySelector(".match") ?? linkOf(fault().id)));
  } else {
    const [closer, further] = [() => zoom(ZOOM_STEP), () => zoom(1 / ZOOM_STEP)];
    Object.assign(keys, {
      "/": () => byId("search").focus(),
      "+": closer,
      "=": closer,
      "-": further,
      0: showAll,
      f: reset,
    });
    if (direction && !byId("chart").contains(/** @type {Node} */ (event.target))) {
      keys[event.key] = () =>
        event.shiftKey ? pan(-direction[0] * PAN_STEP, -direction[1] * PAN_STEP) : move(id, direction);
    }
    if (id >= 0) Object.assign(keys, { " ": () => refold(id, toggleFold), e: () => refold(id, spreadOut) });
  }
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
}

function listen() {
  followPointer();
  document.addEventListener("keydown", onKey);
  byId("search").addEventListener("input", () => search(0));
  byId("zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
  byId("zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
  byId("fit").addEventListener("click", showAll);
  byId("reset").addEventListener("click", reset);
  byId("diagram").addEventListener("click", ({ target }) => {
    const action = /** @type {Element} */ (target).closest("[data-action]")?.getAttribute("data-action");
    if (action) refold(idOf(target), action === "fold" ? toggleFold : spreadOut);
  });
  new ResizeObserver(() => camera.wasMoved || showFault()).observe(byId("path"));
}

drawHeader();
followLinks();
if (content.parts.length && typeof dagre !== "undefined") {
  reset();
  listen();
} else {
  byId("path").replaceChildren(html("p", {}, content.parts.length ? NO_LIBRARY : "Nothing here requires a gradient."));
  foldAsAtFirst();
  drawChart(currentView());
}
