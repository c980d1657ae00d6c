// Links to the source. In VS Code one opens its line, and elsewhere it shows an excerpt.
import { byId, content, html } from "./elements.js";

const editor = typeof acquireVsCodeApi === "function" ? acquireVsCodeApi() : undefined;

/** @param {number} place */
export function where(place) {
  const { file, cell, line } = content.places[place];
  return `${file}${cell ? `, cell ${cell}` : ""}, line ${line}`;
}

/** @param {number} place */
export const linkTo = (place) => ({ href: "#", "data-place": place });

/** @param {number} place */
function follow(place) {
  const { path, cell, line, column, excerpt } = content.places[place];
  if (editor) return editor.postMessage({ path, cell, line, column });
  const lines = excerpt.map(([at, text]) =>
    html(at === line ? "mark" : "span", {}, `${`${at}`.padStart(4)}  ${text}\n`),
  );
  const close = html("button", { type: "button", title: "Close (Escape)" }, "Close");
  close.addEventListener("click", closeExcerpt);
  byId("excerpt").replaceChildren(close, html("b", { title: path }, where(place)), html("pre", {}, ...lines));
  byId("excerpt").hidden = false;
}

export function closeExcerpt() {
  byId("excerpt").hidden = true;
}

export function followLinks() {
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    const link = /** @type {Element} */ (event.target).closest("[data-place]");
    if (!link) return;
    // VS Code would otherwise handle the link too.
    event.preventDefault();
    event.stopPropagation();
    follow(Number(link.getAttribute("data-place")));
  };
  document.body.addEventListener("click", onClick);
}
