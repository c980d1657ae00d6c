// Panning and zooming the diagram.
import { byId } from "./elements.js";

const MARGIN = 10;
const SMALLEST_READABLE = 0.72;
const LARGEST_FIT = 1.2;
const DRAG_THRESHOLD = 4;

const pane = byId("diagram");
export const camera = { x: 0, y: 0, scale: 1, wasMoved: false };

/** @type {(dx: number, dy: number) => void} */
export const pan = (dx, dy) => {
  Object.assign(camera, { x: camera.x + dx, y: camera.y + dy, wasMoved: true });
  byId("scene").setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
};

/** @param {number} factor */
export function zoom(factor, x = pane.clientWidth / 2, y = pane.clientHeight / 2) {
  const growth = Math.min(Math.max(camera.scale * factor, Math.min(camera.scale, 0.05)), 4) / camera.scale;
  camera.scale *= growth;
  pan((camera.x - x) * (growth - 1), (camera.y - y) * (growth - 1));
}

/** @param {Rectangle[]} rectangles */
export function around(rectangles) {
  const [x, y] = [Math.min(...rectangles.map((each) => each.x)), Math.min(...rectangles.map((each) => each.y))];
  const width = Math.max(...rectangles.map((each) => each.x + each.width)) - x;
  return { x, y, width, height: Math.max(...rectangles.map((each) => each.y + each.height)) - y };
}

/** Shows the whole. With a subject it keeps the text readable, and then shows what lies around that. */
/** @type {(whole: Rectangle, subject?: Rectangle) => void} */
export const fit = (whole, subject) => {
  const [width, height] = [pane.clientWidth - 2 * MARGIN, pane.clientHeight - 2 * MARGIN];
  const scale = Math.max(
    Math.min(width / whole.width, height / whole.height, LARGEST_FIT),
    subject ? SMALLEST_READABLE : 0.01,
  );
  /** @type {(start: "x" | "y", size: "width" | "height", room: number) => number} */
  const offset = (start, size, room) => {
    const spare = room - whole[size] * scale;
    const centred = subject ? room / 2 - (subject[start] + subject[size] / 2 - whole[start]) * scale : 0;
    return MARGIN - whole[start] * scale + (spare >= 0 ? spare / 2 : Math.min(0, Math.max(spare, centred)));
  };
  camera.scale = scale;
  pan(offset("x", "width", width) - camera.x, offset("y", "height", height) - camera.y);
  camera.wasMoved = false;
};

/** @param {Rectangle} rectangle */
export function bringIntoView({ x, y, width, height }) {
  /** @type {(start: number, size: number, room: number) => number} */
  const shift = (start, size, room) => Math.max(MARGIN - start, Math.min(0, room - MARGIN - start - size));
  const { scale } = camera;
  pan(
    shift(camera.x + x * scale, width * scale, pane.clientWidth),
    shift(camera.y + y * scale, height * scale, pane.clientHeight),
  );
}

export function followPointer() {
  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    event.preventDefault();
    const { left, top } = pane.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) zoom(2 ** (-event.deltaY / 300), event.clientX - left, event.clientY - top);
    else pan(-event.deltaX, -event.deltaY);
  };
  pane.addEventListener("wheel", onWheel, { passive: false });
  pane.addEventListener("dragstart", (event) => event.preventDefault());
  /** @type {PointerEvent | undefined} */
  let last;
  pane.addEventListener("pointerdown", (event) => {
    last = event;
  });
  pane.addEventListener("pointermove", (event) => {
    if (!event.buttons) last = undefined;
    if (!last) return;
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!pane.hasPointerCapture(event.pointerId) && Math.hypot(dx, dy) < DRAG_THRESHOLD) return;
    pane.setPointerCapture(event.pointerId); // Which also keeps the drag from ending in a click on a box.
    pan(dx, dy);
    last = event;
  });
}
