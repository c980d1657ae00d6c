// Where the boxes, frames and arrows go. dagre decides.

export const BOX_HEIGHT = 34;
export const TITLE_HEIGHT = 20;
const GAP = 16;
const FRAME_PADDING = 7;

/**
 * @param {View} view
 * @param {(shown: Shown) => number} widthOf The width of a box, or of a frame's title.
 */
export function layOut({ shown, arrows }, widthOf) {
  const graph = new dagre.graphlib.Graph({ compound: true });
  graph.setGraph({ nodesep: 14, edgesep: 12, ranksep: GAP });
  for (const each of shown) {
    // A frame is as wide as what it holds, so a title that needs more room borrows it from the first box.
    const room = Math.max(widthOf(each), ...framesBegunBy(each, shown).map((frame) => widthOf(frame) - 20));
    graph.setNode(`n${each.id}`, each.isFrame ? {} : { width: room, height: BOX_HEIGHT });
    if (each.frame) graph.setParent(`n${each.id}`, `n${each.frame.id}`);
  }
  for (const [from, to] of arrows) graph.setEdge(`n${from.id}`, `n${to.id}`, {});
  dagre.layout(graph);

  const centres = new Map(shown.map((each) => [each, /** @type {Rectangle} */ (graph.node(`n${each.id}`))]));
  const rows = rowsOf(centres);
  /** @type {Map<Shown, Rectangle>} */
  const rectangles = new Map();
  for (const [each, { x, width }] of centres) {
    const own = each.isFrame ? width : widthOf(each);
    rectangles.set(each, { x: x - own / 2, width: own, ...rows.extentOf(each) });
  }
  const routes = arrows.map(([from, to]) => {
    /** @type {{x: number, y: number}[]} */
    const bends = graph.edge(`n${from.id}`, `n${to.id}`).points;
    const [start, end] = [from, to].map((box) => /** @type {Rectangle} */ (centres.get(box)));
    const passed = bends.slice(1, -1).filter(({ y }) => rows.tops.has(y) && y !== start.y && y !== end.y);
    return [start, ...passed, end].map(({ x, y }) => ({ x, y: Number(rows.tops.get(y)) + BOX_HEIGHT / 2 }));
  });
  return { rectangles, routes };
}

/** @type {(inner: Shown, shown: Shown[]) => Shown[]} */
const framesBegunBy = (inner, shown) =>
  inner.frame && shown.find((each) => each.frame === inner.frame) === inner
    ? [inner.frame, ...framesBegunBy(inner.frame, shown)]
    : [];

/**
 * dagre spaces all rows by the deepest nesting anywhere. This closes them up, leaving room only where a frame needs it.
 * @param {Map<Shown, Rectangle>} centres
 */
function rowsOf(centres) {
  /** The first and last row of each, and how far it reaches above and below them. */
  /** @type {Map<Shown, {first: number, last: number, above: number, below: number}>} */
  const spans = new Map();
  for (const [each, { y }] of [...centres].reverse()) {
    const inner = [...spans].filter(([other]) => other.frame === each).map(([, span]) => span);
    const first = each.isFrame ? Math.min(...inner.map((span) => span.first)) : y;
    const last = each.isFrame ? Math.max(...inner.map((span) => span.last)) : y;
    const above = Math.max(0, ...inner.filter((span) => span.first === first).map((span) => span.above + TITLE_HEIGHT));
    const below = Math.max(0, ...inner.filter((span) => span.last === last).map((span) => span.below + FRAME_PADDING));
    spans.set(each, { first, last, above, below });
  }
  const all = [...spans.values()];
  /** @type {Map<number, number>} */
  const tops = new Map();
  let bottom = 0;
  for (const row of [...new Set(all.map((span) => span.first))].sort((a, b) => a - b)) {
    const above = Math.max(...all.filter((span) => span.first === row).map((span) => span.above));
    const below = Math.max(...all.filter((span) => span.last === row).map((span) => span.below));
    tops.set(row, bottom + above);
    bottom += above + BOX_HEIGHT + below + GAP;
  }
  /** @param {Shown} each */
  const extentOf = (each) => {
    const { first, last, above, below } = /** @type {(typeof all)[0]} */ (spans.get(each));
    const y = Number(tops.get(first)) - above;
    return { y, height: Number(tops.get(last)) + BOX_HEIGHT + below - y };
  };
  return { tops, extentOf };
}
