import type { Report } from "../data/model";
import { type CallTree, ROOT, type TreeAmounts } from "./call-tree";
import type { Amounts } from "./selection";

/** Indexed by method. */
export interface MethodAmounts {
  self: Amounts;
  total: Amounts;
}

export function weighMethods(tree: CallTree, nodes: TreeAmounts): MethodAmounts {
  const zeros = () => new Float64Array(tree.methods.length);
  const self = { weight: zeros(), count: zeros() };
  const total = { weight: zeros(), count: zeros() };
  for (let node = 1; node < tree.size; node++) {
    const method = tree.method[node];
    self.weight[method] += nodes.self.weight[node];
    self.count[method] += nodes.self.count[node];
    if (!tree.outermost[node]) continue;
    total.weight[method] += nodes.total.weight[node];
    total.count[method] += nodes.total.count[node];
  }
  return { self, total };
}

export interface Neighbour {
  method: number;
  weight: number;
}

/** Sums weights by key, taking each key once for a sample however often recursion repeats it. */
class OncePerSample {
  readonly sums = new Map<number, number>();
  private readonly lastSample = new Map<number, number>();

  add(key: number, sample: number, weight: number): void {
    if (this.lastSample.get(key) === sample) return;
    this.lastSample.set(key, sample);
    this.sums.set(key, (this.sums.get(key) ?? 0) + weight);
  }
}

export function neighboursOf(tree: CallTree, nodes: TreeAmounts, method: number) {
  const callers = new OncePerSample();
  const callees = new OncePerSample();
  // For each node, the nearest node at or above it that is the method, and the callee on the way down.
  const nearest = new Int32Array(tree.size);
  const through = new Int32Array(tree.size);
  for (let node = 1; node < tree.size; node++) {
    const parent = tree.parent[node];
    through[node] = tree.method[parent] === method ? node : through[parent];
    nearest[node] = tree.method[node] === method ? node : nearest[parent];
    const weight = nodes.self.weight[node];
    if (weight === 0) continue;
    for (let at = nearest[node]; at !== ROOT; at = nearest[tree.parent[at]])
      if (tree.parent[at] !== ROOT) callers.add(tree.method[tree.parent[at]], node, weight);
    for (let at = through[node]; at !== ROOT; at = through[tree.parent[at]])
      callees.add(tree.method[at], node, weight);
  }
  const ranked = ({ sums }: OncePerSample): Neighbour[] =>
    [...sums].map(([other, weight]) => ({ method: other, weight })).sort((a, b) => b.weight - a.weight);
  return { callers: ranked(callers), callees: ranked(callees) };
}

export interface Line {
  file: string;
  line: number;
  self: number;
  total: number;
}

/** The sampled source lines of a method, heaviest first. */
export function linesOf(report: Report, tree: CallTree, nodes: TreeAmounts, method: number): Line[] {
  const { frames, stacks } = report;
  // One line can have several frames, such as those of an async method and of its state machine.
  const lines: Line[] = [];
  const indexOfPlace = new Map<string, number>();
  const indexOfFrame = new Map<number, number>();
  frames.method.forEach((owner, frame) => {
    if (owner !== method || frames.line[frame] === 0) return;
    const place = `${frames.file[frame]}:${frames.line[frame]}`;
    const index = indexOfPlace.get(place) ?? lines.length;
    lines[index] = { file: report.files[frames.file[frame]], line: frames.line[frame], self: 0, total: 0 };
    indexOfPlace.set(place, index);
    indexOfFrame.set(frame, index);
  });
  if (!lines.length) return [];

  const totals = new OncePerSample();
  const nearest = new Int32Array(stacks.caller.length);
  for (let stack = 1; stack < nearest.length; stack++) {
    nearest[stack] = frames.method[stacks.frame[stack]] === method ? stack : nearest[stacks.caller[stack]];
    const weight = nodes.byStack.weight[stack];
    if (weight === 0) continue;
    const isLeaf = tree.method[tree.nodeOfStack[stack]] === method;
    for (let at = nearest[stack]; at !== 0; at = nearest[stacks.caller[at]]) {
      const index = indexOfFrame.get(stacks.frame[at]);
      if (index === undefined) continue;
      totals.add(index, stack, weight);
      if (isLeaf && at === nearest[stack]) lines[index].self += weight;
    }
  }
  for (const [index, total] of totals.sums) lines[index].total = total;
  return lines.filter((line) => line.total > 0).sort((a, b) => b.total - a.total);
}
