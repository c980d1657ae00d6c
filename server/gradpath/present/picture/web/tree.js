// Which parts are folded, and so which boxes and arrows there are.
import { content } from "./elements.js";

const { parts, roots } = content;
const parentOf = new Map(parts.flatMap((part, id) => part.children.map((child) => [child, id])));
const opened = new Set();
/** The open repeats that show each of their blocks, and not one for all. */
const spread = new Set();

export function foldAsAtFirst() {
  opened.clear();
  spread.clear();
  for (const [id, part] of parts.entries()) if (part.open) opened.add(id);
}

/** @type {(id: number) => number[]} */
export const leavesOf = (id) => (parts[id].children.length ? parts[id].children.flatMap(leavesOf) : [id]);

/** @param {number} id */
export const isOverlaid = (id) =>
  parts[id].kind === "repeat" && !spread.has(id) && parts[parts[id].children[0]].children.length > 0;

/** @param {number} id */
export function toggleFold(id) {
  spread.delete(id);
  if (!opened.delete(id)) opened.add(id);
}

/** @param {number} id */
export const spreadOut = (id) => spread.add(id);

/** Unfolds what hides a part. A block after the first is shown only once its repeat is spread out. @param {number} id */
export function reveal(id) {
  const parent = parentOf.get(id);
  if (parent === undefined) return;
  opened.add(parent);
  if (parts[parent].children[0] !== id) spread.add(parent);
  reveal(parent);
}

/** A name without the part that the enclosing module has already said. @type {(name: string, outer?: string) => string} */
export const within = (name, outer) => {
  if (outer && name.startsWith(`${outer}.`)) return name.slice(outer.length + 1);
  return outer && name.startsWith(`${outer}[`) ? name.slice(outer.lastIndexOf(".") + 1) : name;
};

const models = roots.filter((id) => parts[id].children.length);
/** A lone model needs no frame, nor its name on every box. */
export const loneModel = models.length === 1 && parts[models[0]].kind === "group" ? parts[models[0]] : undefined;

/** @returns {View} */
export function currentView() {
  /** @type {Shown[]} */
  const shown = [];
  /** Each smallest part's box, and its block in each repeat that shows one for all. */
  /** @type {Map<number, {box: Shown, blocks: Map<number, number>}>} */
  const homes = new Map();

  /** @type {(copies: {id: number, blocks: Map<number, number>}[], frame?: Shown, outer?: string) => void} */
  const show = (copies, frame, outer) => {
    const twins = copies.map((copy) => copy.id);
    const [id] = twins;
    const part = parts[id];
    /** @type {(index: number) => typeof copies} */
    const child = (index) => copies.map((copy) => ({ ...copy, id: parts[copy.id].children[index] }));
    const isBlock = frame !== undefined && frame.id === parentOf.get(id) && isOverlaid(frame.id);
    if (part !== loneModel && !isBlock) {
      const leaves = twins.flatMap(leavesOf).map((leaf) => parts[leaf]);
      const isFrame = opened.has(id) && part.children.length > 0;
      const box = { id, part, twins, leaves, label: within(part.name, outer), frame, isFrame };
      shown.push(box);
      if (!isFrame) {
        for (const { id, blocks } of copies) for (const leaf of leavesOf(id)) homes.set(leaf, { box, blocks });
        return;
      }
      frame = box;
    }
    if (isOverlaid(id)) {
      const blocks = part.children.flatMap((_, index) =>
        child(index).map((copy) => ({ id: copy.id, blocks: new Map(copy.blocks).set(id, index) })),
      );
      show(blocks, frame, outer);
    } else {
      for (const index of part.children.keys()) show(child(index), frame, part.kind === "repeat" ? outer : part.name);
    }
  };
  for (const id of roots) show([{ id, blocks: new Map() }], undefined, loneModel?.name);

  /** @type {Map<string, [Shown, Shown]>} */
  const arrows = new Map();
  for (const [id, to] of homes) {
    for (const from of parts[id].sources.flatMap((source) => homes.get(source) ?? [])) {
      const isBetweenBlocks = [...from.blocks].some(([repeat, block]) => (to.blocks.get(repeat) ?? block) !== block);
      if (from.box !== to.box && !isBetweenBlocks) arrows.set(`${from.box.id} ${to.box.id}`, [from.box, to.box]);
    }
  }
  return { shown, arrows: [...arrows.values()] };
}
