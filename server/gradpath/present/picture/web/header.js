// The verdict, and the sentence that says what is wrong and where.
import { byId, content, html } from "./elements.js";
import { linkTo, where } from "./links.js";
import { prose } from "./wording.js";

/** @param {Cause} cause */
const told = ({ code, message, repair, place }) => [
  html("a", linkTo(place), where(place)),
  " — ",
  ...prose(message.replace(/\.?$/, ". ")),
  html("span", { class: "repair" }, ...prose([repair && `Fix: ${repair}.`, code && `(${code})`].join(" "))),
];

/** @type {(count: number, noun: string) => string[]} */
const some = (count, noun) => (count ? [`${count} ${noun}${count === 1 ? "" : "s"}`] : []);

export function drawHeader() {
  const [first, ...others] = content.causes;
  // Green would be too reassuring above layers that are cut off, even if that may be meant.
  const isStarved = content.verdict === "healthy" && content.parts.some((part) => part.series && part.states.cut);
  const quiet = isStarved ? "inconclusive" : content.verdict;
  document.body.dataset.verdict = first?.freezes ? "frozen" : first ? "faulty" : quiet;
  byId("verdict").append(content.verdict);
  byId("summary").append(content.summary.replace(/^inconclusive · /, ""));
  byId("sentence").append(...(first ? told(first) : prose(content.headline)));
  const notes = content.notes.filter((note) => first || note !== content.headline);
  const [summary, list] = byId("more").children;
  summary.append([...some(others.length, "more cause"), ...some(notes.length, "note")].join(", "));
  list.append(...[...others.map(told), ...notes.map(prose)].map((item) => html("li", {}, ...item)));
  byId("more").hidden = !list.children.length;
  byId("more").toggleAttribute("open", others.length > 0);
}
