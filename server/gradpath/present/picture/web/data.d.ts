// What content.py writes into the page, and what else the page's scripts share.

/** Text for a value that is not finite, and null where there was nothing to measure. */
type Measure = number | string | null;

interface Series {
  weights: number;
  gradients: Measure[];
  updates: Measure[];
}

interface Part {
  kind: "group" | "repeat" | "module" | "tensor" | "severed" | "operation" | "loss";
  name: string;
  detail: string;
  place: number;
  children: number[];
  sources: number[];
  /** How many of its own tensors are in each state. */
  states: Record<string, number>;
  norm: Measure;
  series: Series | null;
  blamed: boolean;
  victim: boolean;
  open: boolean;
}

interface Place {
  path: string;
  file: string;
  cell: number | null;
  line: number;
  column: number;
  excerpt: [number, string][];
}

interface Cause {
  code: string | null;
  message: string;
  repair: string | null;
  /** It is a freeze, which may well be meant. */
  freezes?: boolean;
  place: number;
}

interface Content {
  verdict: "healthy" | "faulty" | "inconclusive" | "predicted";
  headline: string;
  summary: string;
  notes: string[];
  causes: Cause[];
  parts: Part[];
  roots: number[];
  places: Place[];
  steps: number[];
  losses: Measure[][];
  firstNonfinite: number | null;
}

/** A part as it is shown: a box, or a frame around others. */
interface Shown {
  id: number;
  part: Part;
  /** The parts that it stands for: one from each block, inside a repeat. */
  twins: number[];
  /** The smallest parts inside all of those. */
  leaves: Part[];
  label: string;
  frame: Shown | undefined;
  isFrame: boolean;
}

interface View {
  shown: Shown[];
  arrows: [Shown, Shown][];
}

interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

declare const dagre: typeof import("@dagrejs/dagre");
declare const acquireVsCodeApi: (() => { postMessage(message: object): void }) | undefined;
