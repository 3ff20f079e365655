import { isUserCode, type Report, type Stacks } from "../data/model";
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

/** By method: the weight of the samples in which it is the deepest frame of the user's own code. */
export function weighUserCode(tree: CallTree, nodes: TreeAmounts): Float64Array {
  const isUsers = Uint8Array.from(tree.methods, (method) => Number(isUserCode(method)));
  const weights = new Float64Array(tree.methods.length);
  const deepest = new Int32Array(tree.size);
  for (let node = 1; node < tree.size; node++) {
    deepest[node] = isUsers[tree.method[node]] ? node : deepest[tree.parent[node]];
    if (nodes.self.weight[node] > 0 && deepest[node] !== ROOT)
      weights[tree.method[deepest[node]]] += nodes.self.weight[node];
  }
  return weights;
}

/** By frame, heaviest first: the weight of the samples in which that line is the deepest of the user's own. */
export function weighUserLines(
  { frames, stacks, methods }: Report,
  nodes: TreeAmounts,
): [frame: number, weight: number][] {
  const isUsers = Uint8Array.from(frames.method, (method, frame) =>
    Number(frames.line[frame] > 0 && isUserCode(methods[method])),
  );
  const deepest = new Int32Array(stacks.caller.length);
  const weights = new Map<number, number>();
  for (let stack = 1; stack < deepest.length; stack++) {
    deepest[stack] = isUsers[stacks.frame[stack]] ? stack : deepest[stacks.caller[stack]];
    const [frame, weight] = [stacks.frame[deepest[stack]], nodes.byStack.weight[stack]];
    if (weight > 0 && deepest[stack]) weights.set(frame, (weights.get(frame) ?? 0) + weight);
  }
  return [...weights].sort(([, a], [, b]) => b - a);
}

export interface Neighbour {
  method: number;
  weight: number;
}

const NO_KEY = -1;

/** Sums the nodes' totals by key. A node below another of its key is left out: recursion counts once. */
function sumOncePerSample(
  nodes: number[],
  parent: Int32Array,
  totals: Float64Array,
  keyOf: (node: number) => number,
) {
  const sums = new Map<number, number>();
  for (const node of nodes) {
    if (totals[node] === 0) continue;
    const key = keyOf(node);
    let above = parent[node];
    while (above !== ROOT && keyOf(above) !== key) above = parent[above];
    if (above === ROOT && key !== NO_KEY) sums.set(key, (sums.get(key) ?? 0) + totals[node]);
  }
  return [...sums].sort(([, a], [, b]) => b - a);
}

export function neighboursOf(tree: CallTree, nodes: TreeAmounts, chosen: number) {
  const { method, parent, firstChild, nextSibling } = tree;
  const places: number[] = [];
  const children: number[] = [];
  for (
    let node = method.indexOf(chosen);
    node > ROOT && node < tree.size;
    node = method.indexOf(chosen, node + 1)
  ) {
    if (parent[node] !== ROOT) places.push(node);
    for (let child = firstChild[node]; child; child = nextSibling[child]) children.push(child);
  }
  const ranked = (list: number[], keyOf: (node: number) => number): Neighbour[] =>
    sumOncePerSample(list, parent, nodes.total.weight, keyOf).map(([other, weight]) => ({
      method: other,
      weight,
    }));
  return {
    callers: ranked(places, (node) => (method[node] === chosen ? method[parent[node]] : NO_KEY)),
    callees: ranked(children, (node) => (method[parent[node]] === chosen ? method[node] : NO_KEY)),
  };
}

export interface Line {
  file: string;
  line: number;
  self: number;
  total: number;
}

const totalsOfStacks = new WeakMap<Amounts, Float64Array>();

function stackTotals({ caller }: Stacks, byStack: Amounts): Float64Array {
  let totals = totalsOfStacks.get(byStack);
  if (!totals) {
    totalsOfStacks.set(byStack, (totals = byStack.weight.slice()));
    for (let stack = caller.length - 1; stack > 0; stack--) totals[caller[stack]] += totals[stack];
  }
  return totals;
}

/** The sampled source lines of a method, heaviest first. A frame is one line of one method. */
export function linesOf(report: Report, tree: CallTree, nodes: TreeAmounts, chosen: number): Line[] {
  const { frames, stacks, files } = report;
  const isChosen = Uint8Array.from(frames.method, (method) => Number(method === chosen));
  if (!frames.line.some((line, frame) => line > 0 && isChosen[frame])) return [];

  const places: number[] = [];
  const self = new Map<number, number>();
  const weights = nodes.byStack.weight;
  for (let stack = 1; stack < weights.length; stack++) {
    if (isChosen[stacks.frame[stack]]) places.push(stack);
    if (weights[stack] === 0 || tree.method[tree.nodeOfStack[stack]] !== chosen) continue;
    // The leaf itself may be hidden.
    let at = stack;
    while (at !== 0 && !isChosen[stacks.frame[at]]) at = stacks.caller[at];
    self.set(stacks.frame[at], (self.get(stacks.frame[at]) ?? 0) + weights[stack]);
  }
  return sumOncePerSample(
    places,
    stacks.caller,
    stackTotals(stacks, nodes.byStack),
    (stack) => stacks.frame[stack],
  )
    .map(([frame, total]) => ({
      file: files[frames.file[frame]],
      line: frames.line[frame],
      self: self.get(frame) ?? 0,
      total,
    }))
    .filter(({ line }) => line > 0);
}
