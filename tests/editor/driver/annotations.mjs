import { line } from "./lenses.mjs";
import { until } from "./until.mjs";

/** What is drawn after the visible line that holds this code. It is generated content, and no part of the text. */
export function annotationOf(editor, code) {
  return line(editor, code).evaluateAll((rows) => {
    for (const piece of rows.flatMap((row) => [...row.querySelectorAll("span")])) {
      const { content, color } = getComputedStyle(piece, "::after");
      if (!content.startsWith('"') || content.length < 3) continue;
      return { label: content.slice(1, -1), color, box: piece.getBoundingClientRect().toJSON() };
    }
    return null;
  });
}

/** Waits for a line's annotation to match. Returns it, as something that `Window.hover` can point at. */
export async function annotated(editor, code, pattern) {
  const found = await until(`${pattern} after ${code}`, async () => {
    const annotation = await annotationOf(editor, code);
    return annotation && pattern.test(annotation.label) && annotation;
  });
  return { ...found, boundingBox: () => ({ ...found.box, x: found.box.x + 30 }) };
}

export function unannotated(editor, code) {
  return until(`nothing after ${code}`, async () => !(await annotationOf(editor, code)));
}

export function gutterMarks(editor, tone) {
  return editor
    .locator(".glyph-margin-widgets > *")
    .evaluateAll(
      (marks, file) => marks.filter((mark) => getComputedStyle(mark).backgroundImage.includes(file)).length,
      `${tone}.svg`,
    );
}
