// The words and the colour for how a set of parts has fared.
import { html } from "./elements.js";

/** Each state in words, the worst first. @type {Record<string, string>} */
export const STATES = {
  nonfinite: "NaN or infinite",
  cut: "no gradient",
  zero: "only zeros",
  unused: "unused",
  "not reached": "not reached",
  gradient: "gets gradient",
  frozen: "frozen",
  constant: "constant",
};

/** Their own colours would hide a victim among its healthy neighbours. */
const CALM_STATES = ["gradient", "frozen", "unused"];

/** @param {Measure} value */
export function figure(value) {
  if (typeof value !== "number") return value === null ? "" : value.replace("nan", "NaN");
  const isPlain = value === 0 || (Math.abs(value) >= 0.01 && Math.abs(value) < 1000);
  return isPlain ? String(Number(value.toPrecision(2))) : value.toExponential(0).replace("+", "");
}

/** The state of parts that differ is never given as that of them all. @param {Part[]} leaves */
export function standing(leaves) {
  const layers = leaves.filter((leaf) => leaf.kind === "module");
  const counted = layers.length ? layers : leaves;
  const counts = Object.keys(STATES)
    .map((state) => ({ state, count: counted.reduce((sum, leaf) => sum + (leaf.states[state] ?? 0), 0) }))
    .filter(({ count }) => count);
  if (!counts.length) return { tone: "", text: "" };
  const [{ state, count }] = counts;
  const hasVictim = counted.some((leaf) => leaf.victim);
  if (counts.length > 1) {
    const total = counts.reduce((sum, each) => sum + each.count, 0);
    return {
      tone: state === "gradient" && !hasVictim ? state : "mixed",
      text: `${STATES[state]}: ${count} of ${total}`,
    };
  }
  const isHarmed = hasVictim && CALM_STATES.includes(state);
  const norm = counted.some((leaf) => leaf.norm !== null)
    ? Math.hypot(...counted.map((leaf) => Number(leaf.norm)))
    : null;
  const text = state === "gradient" && norm !== null ? `gradient ${figure(norm)}` : STATES[state];
  return { tone: isHarmed ? "harmed" : state.replace(" ", "-"), text };
}

/** The end of a text, which says most in a dotted name. @type {(text: string, length: number) => string} */
export const shortened = (text, length) => (text.length <= length ? text : `…${text.slice(1 - length)}`);

/** @param {string} text */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((piece, index) => html(index % 2 ? "code" : "span", {}, piece));
