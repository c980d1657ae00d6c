// In a browser a link shows an excerpt, which needs no script. In VS Code it asks the extension to open the line.
const editor = globalThis.acquireVsCodeApi?.();

document.addEventListener(
  "click",
  (event) => {
    const place = event.target.closest("a[data-path]")?.dataset;
    if (editor && place) {
      event.preventDefault();
      event.stopPropagation();
      const cell = place.cell ? Number(place.cell) : null;
      editor.postMessage({ path: place.path, cell, line: Number(place.line), column: Number(place.column) });
    }
  },
  true,
);
