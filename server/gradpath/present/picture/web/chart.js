// The loss, and the gradient and update of each layer, over the sampled steps.
import { byId, content, html, svg } from "./elements.js";
import { linkTo } from "./links.js";
import { leavesOf, loneModel, within } from "./tree.js";
import { figure, shortened, standing } from "./wording.js";

const { steps, firstNonfinite } = content;
const STRIP_HEIGHT = 100;
const FEWEST_DECADES = 3;

/** @typedef {{label: string, part: Part, leaves: Part[], gradients: Measure[], updates: Measure[]}} Row */

/** One for each box that is not frozen. A folded repeat gets one a block, for a dying gradient follows depth. */
/** @type {(shown: Shown) => Row[]} */
const rowsFor = ({ part, leaves, twins }) => {
  if (standing(leaves).tone === "frozen") return [];
  if (part.kind !== "repeat" || twins.length > 1) {
    const name = twins.length > 1 ? anyIndex(part.name, content.parts[twins[twins.length - 1]].name) : part.name;
    return rowOf(name, part, leaves);
  }
  return part.children.flatMap((id) => {
    const block = content.parts[id];
    return rowOf(
      block.name,
      block,
      leavesOf(id).map((leaf) => content.parts[leaf]),
    );
  });
};

/** `blocks[*].qk`, from the names of the first and the last. @type {(first: string, last: string) => string} */
const anyIndex = (first, last) => {
  const others = last.split(/(\[\d+\])/);
  return first
    .split(/(\[\d+\])/)
    .map((piece, index) => (piece === others[index] ? piece : "[*]"))
    .join("");
};

/** @type {(name: string, part: Part, leaves: Part[]) => Row[]} */
const rowOf = (name, part, leaves) => {
  const all = leaves.flatMap((leaf) => leaf.series ?? []);
  /** @type {(key: "gradients" | "updates", join: (values: number[], weights: number[]) => number) => Measure[]} */
  const joined = (key, join) =>
    steps.map((_, step) => {
      const present = all.filter((series) => series[key][step] !== null);
      const values = present.map((series) => series[key][step]);
      if (!values.length) return null;
      return (
        values.find((value) => typeof value === "string") ??
        join(
          values.map(Number),
          present.map((each) => each.weights),
        )
      );
    });
  /** @type {(values: number[], weights: number[]) => number} */
  const mean = (values, weights) =>
    values.reduce((sum, value, index) => sum + value * weights[index], 0) / (weights.reduce((a, b) => a + b) || 1);
  const gradients = joined("gradients", (values) => Math.hypot(...values));
  return all.length
    ? [{ label: within(name, loneModel?.name), part, leaves, gradients, updates: joined("updates", mean) }]
    : [];
};

/** Heights from 0 to 1 on one logarithmic scale, so that rows can be compared. @param {Measure[]} values */
function logarithmic(values) {
  const powers = values.flatMap((value) => (typeof value === "number" && value > 0 ? [Math.log10(value)] : []));
  const high = powers.reduce((a, b) => Math.max(a, b), -Infinity);
  const low = powers.reduce((a, b) => Math.min(a, b), high - FEWEST_DECADES);
  return (/** @type {number} */ value) => 0.08 + (0.92 * (Math.log10(value) - low)) / (high - low);
}

/** A bar a step. What got nothing has none. @type {(values: Measure[], scale: (value: number) => number) => SVGElement} */
const strip = (values, scale) => {
  const bars = values.flatMap((value, index) => {
    if (value === null) return [];
    const tone = typeof value === "string" ? "nonfinite" : value === 0 ? "zero" : "finite";
    const height = STRIP_HEIGHT * (tone === "finite" ? scale(Number(value)) : tone === "zero" ? 0.12 : 1);
    const hint = svg("title", {}, `Step ${steps[index]}: ${figure(value)}`);
    return svg("rect", { class: tone, x: index + 0.06, width: 0.88, y: STRIP_HEIGHT - height, height }, hint);
  });
  return svg("svg", { viewBox: `0 0 ${steps.length} ${STRIP_HEIGHT}`, preserveAspectRatio: "none" }, ...bars);
};

/** @type {(values: Measure[], scale: (value: number) => number, kind: string) => HTMLElement[]} */
const cells = (values, scale, kind) => [
  html("td", { class: `strip ${kind}` }, strip(values, scale)),
  html("td", { class: "value" }, figure(values[values.length - 1]) || "–"),
];

/** @param {Measure[]} values */
function lossRow(values) {
  const finite = values.filter((value) => typeof value === "number");
  const [low, high] = [Math.min(0, ...finite), Math.max(...finite)];
  const bars = cells(values, (value) => 0.05 + (0.95 * (value - low)) / (high - low || 1), "losses");
  const [start, end] = [
    values.find((value) => value !== null) ?? null,
    values.findLast((value) => value !== null) ?? null,
  ];
  const change = html("td", { colspan: 2, class: "words" }, `from ${figure(start)} to ${figure(end)}`);
  return html("tr", { class: "loss-row" }, html("th", { scope: "row" }, "loss"), ...bars, change);
}

/** @param {View} view */
export function drawChart(view) {
  const rows = view.shown.filter((shown) => !shown.isFrame).flatMap(rowsFor);
  byId("chart").hidden = !rows.length || !steps.length;
  if (byId("chart").hidden) return;
  const ofGradient = logarithmic(rows.flatMap((row) => row.gradients));
  const ofUpdate = logarithmic(rows.flatMap((row) => row.updates));
  const body = rows.map(({ label, part, leaves, gradients, updates }) => {
    const { tone, text } = standing(leaves);
    const name = html(
      "a",
      { ...linkTo(part.place), title: `${label}: ${text}` },
      html("bdi", {}, shortened(label, 80)),
    );
    const measured = gradients.some((value) => value !== null)
      ? [...cells(gradients, ofGradient, "gradients"), ...cells(updates, ofUpdate, "updates")]
      : [html("td", { colspan: 4, class: "words" }, text)];
    const classes = `${tone}${leaves.some((leaf) => leaf.victim || leaf.states.cut) ? " victim" : ""}`;
    return html("tr", { class: classes }, html("th", { scope: "row" }, name), ...measured);
  });
  const range = steps.length > 1 ? `Steps ${steps[0]} to ${steps[steps.length - 1]}` : `Step ${steps[0]}`;
  const caption = html("caption", {}, html("b", {}, range), ", one bar for each sampled step. ");
  if (firstNonfinite !== null)
    caption.append(html("b", { class: "nonfinite" }, `Not finite from step ${firstNonfinite}.`));
  const columns = ["label", "bars", "last", "bars", "last"].map((name) => html("col", { class: name }));
  const headings = html(
    "tr",
    {},
    html("td"),
    html("th", { colspan: 2, title: "The norm of the gradient. The figure is the last." }, "gradient (log)"),
    html("th", { colspan: 2, title: "The length of a step, against that of the weights." }, "update (log)"),
  );
  const head = html("thead", {}, ...content.losses.map(lossRow), headings);
  byId("chart").replaceChildren(
    html("table", {}, caption, html("colgroup", {}, ...columns), head, html("tbody", {}, ...body)),
  );
}

export function scrollChartToVictim() {
  const [chart, victim] = [byId("chart"), byId("chart").querySelector("tr.victim")];
  const [pane, row] = [chart.getBoundingClientRect(), victim?.getBoundingClientRect()];
  if (row && row.bottom > pane.bottom) chart.scrollTop += row.top - pane.top - pane.height / 2;
}
