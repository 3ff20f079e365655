// The stacks of a report as a tree of methods: lines are merged, and frames hidden or folded as asked.
import type { Method, Report } from "../data/model";
import type { Amounts } from "./selection";

export interface Shape {
  hideNative: boolean;
  hideFramework: boolean;
  collapseRecursion: boolean;
}

export const ROOT = 0;
export const NO_METHOD = -1;
const LONGEST_FOLDED_CYCLE = 8;

function marker(name: string): Method {
  return { name, function: name, module: "", kind: "synthetic", framework: false };
}

function isHidden({ kind, framework }: Method, shape: Shape): boolean {
  if (kind === "synthetic") return false;
  if (kind === "managed" || kind === "dynamic" || kind === "script") return shape.hideFramework && framework;
  return shape.hideNative;
}

/** A parent always has a lower index than its children. Since ROOT is nobody's child, 0 ends a list. */
export class CallTree {
  size = 1;
  readonly methods: Method[];
  readonly parent: Int32Array;
  readonly method: Int32Array;
  readonly firstChild: Int32Array;
  readonly nextSibling: Int32Array;
  readonly nodeOfStack: Int32Array;
  /** 1 where no ancestor has the same method, so that recursion counts once in a total. */
  readonly outermost: Uint8Array;
  // Most nodes are only children; the others are found here, by open addressing.
  private readonly laterChildren: Int32Array;

  constructor(report: Report, shape: Shape) {
    const { caller, frame } = report.stacks;
    const capacity = caller.length + 2;
    // The markers keep the weight of stacks without a visible frame in view.
    this.methods = [...report.methods, marker("[no stack]"), marker("[hidden frames only]")];
    const hidden = this.methods.map((method) => isHidden(method, shape));
    this.parent = new Int32Array(capacity);
    this.method = new Int32Array(capacity);
    this.firstChild = new Int32Array(capacity);
    this.nextSibling = new Int32Array(capacity);
    this.nodeOfStack = new Int32Array(caller.length);
    this.laterChildren = new Int32Array(2 ** Math.ceil(Math.log2(1.5 * capacity)));
    this.method[ROOT] = NO_METHOD;

    for (let stack = 1; stack < caller.length; stack++) {
      const above = this.nodeOfStack[caller[stack]];
      const method = report.frames.method[frame[stack]];
      if (hidden[method]) {
        this.nodeOfStack[stack] = above;
      } else {
        const repeated = shape.collapseRecursion ? this.repeatedNode(above, method) : ROOT;
        this.nodeOfStack[stack] = repeated || this.child(above, method);
      }
    }
    for (let stack = 1; stack < caller.length; stack++)
      this.nodeOfStack[stack] ||= this.child(ROOT, this.methods.length - 1);
    this.nodeOfStack[0] = this.child(ROOT, this.methods.length - 2);
    this.outermost = this.findOutermost();
  }

  private child(parent: number, method: number): number {
    const first = this.firstChild[parent];
    if (first && this.method[first] === method) return first;
    const slot = first ? this.slotFor(parent, method) : -1;
    if (first && this.laterChildren[slot]) return this.laterChildren[slot];
    const node = this.size++;
    this.parent[node] = parent;
    this.method[node] = method;
    if (first) {
      this.nextSibling[node] = this.nextSibling[first];
      this.nextSibling[first] = node;
      this.laterChildren[slot] = node;
    } else {
      this.firstChild[parent] = node;
    }
    return node;
  }

  private slotFor(parent: number, method: number): number {
    const mask = this.laterChildren.length - 1;
    for (
      let slot = Math.imul(Math.imul(parent, 0x85ebca6b) ^ method, 0x9e3779b1) >>> Math.clz32(mask);
      ;
      slot++
    ) {
      const node = this.laterChildren[slot & mask];
      if (!node || (this.parent[node] === parent && this.method[node] === method)) return slot & mask;
    }
  }

  /** If calling `method` from `above` ends a cycle's second round (A A, or A B A B): the end of its first. */
  private repeatedNode(above: number, method: number): number {
    let earlier = above;
    for (let cycle = 1; cycle <= LONGEST_FOLDED_CYCLE && earlier !== ROOT; cycle++) {
      if (this.method[earlier] === method && this.sameCallers(above, this.parent[earlier], cycle - 1))
        return earlier;
      earlier = this.parent[earlier];
    }
    return ROOT;
  }

  private sameCallers(a: number, b: number, count: number): boolean {
    for (; count > 0; count--, a = this.parent[a], b = this.parent[b])
      if (this.method[a] !== this.method[b]) return false;
    return true;
  }

  private findOutermost(): Uint8Array {
    const outermost = new Uint8Array(this.size);
    const open = new Int32Array(this.methods.length);
    let node = this.firstChild[ROOT];
    while (node !== ROOT) {
      outermost[node] = open[this.method[node]]++ === 0 ? 1 : 0;
      let next = this.firstChild[node];
      for (; !next && node !== ROOT; node = this.parent[node]) {
        open[this.method[node]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return outermost;
  }
}

/** What one profile's selected samples weigh at each node of a tree. */
export interface TreeAmounts {
  byStack: Amounts;
  self: Amounts;
  total: Amounts;
}

export function weighTree(tree: CallTree, byStack: Amounts): TreeAmounts {
  const { size, parent, nodeOfStack } = tree;
  const self = { weight: new Float64Array(size), count: new Float64Array(size) };
  for (let stack = 0; stack < nodeOfStack.length; stack++) {
    if (byStack.weight[stack] === 0) continue;
    self.weight[nodeOfStack[stack]] += byStack.weight[stack];
    self.count[nodeOfStack[stack]] += byStack.count[stack];
  }
  const total = { weight: self.weight.slice(), count: self.count.slice() };
  for (let node = size - 1; node > ROOT; node--) {
    total.weight[parent[node]] += total.weight[node];
    total.count[parent[node]] += total.count[node];
  }
  return { byStack, self, total };
}
