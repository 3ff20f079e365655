// The boxes of a flame graph. They are made when first asked for: the inverted graph of a large recording has
// millions, and only those wider than a pixel are ever drawn.
import { type CallTree, NO_METHOD, ROOT, type TreeAmounts } from "./call-tree";
import { methodKey } from "./keys";
import type { Amounts } from "./selection";

export interface Amount {
  weight: number;
  count: number;
}

export interface FlameSource {
  tree: CallTree;
  current: TreeAmounts;
  baseline: TreeAmounts | undefined;
}

export abstract class FlameNode {
  readonly depth: number;
  readonly amount: Amount = { weight: 0, count: 0 };
  readonly baseline: Amount = { weight: 0, count: 0 };
  private madeChildren: FlameNode[] | undefined;

  protected constructor(
    protected readonly source: FlameSource,
    readonly parent: FlameNode | undefined,
    readonly method: number,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** In a comparison both sides count, so that new and vanished frames both have a box. */
  get size(): number {
    return this.amount.weight + this.baseline.weight;
  }

  /** Widest first. */
  get children(): FlameNode[] {
    return (this.madeChildren ??= this.makeChildren()
      .filter((child) => child.size > 0)
      .sort((a, b) => b.size - a.size || a.method - b.method));
  }

  /** From below the root down to this node. */
  get path(): FlameNode[] {
    if (!this.parent) return [];
    const path: FlameNode[] = [this];
    for (let node = this.parent; node.parent; node = node.parent) path.push(node);
    return path.reverse();
  }

  protected add(current: Amounts, baseline: Amounts | undefined, node: number): void {
    this.amount.weight += current.weight[node];
    this.amount.count += current.count[node];
    if (!baseline) return;
    this.baseline.weight += baseline.weight[node];
    this.baseline.count += baseline.count[node];
  }

  protected abstract makeChildren(): FlameNode[];
}

class CalleeNode extends FlameNode {
  constructor(
    source: FlameSource,
    parent: FlameNode | undefined,
    private readonly node: number,
  ) {
    super(source, parent, source.tree.method[node]);
    this.add(source.current.total, source.baseline?.total, node);
  }

  protected makeChildren(): FlameNode[] {
    const { firstChild, nextSibling } = this.source.tree;
    const children = [];
    for (let child = firstChild[this.node]; child; child = nextSibling[child])
      children.push(new CalleeNode(this.source, this, child));
    return children;
  }
}

/** One box for all the places at which a method is called. */
class MergedNode extends FlameNode {
  constructor(
    source: FlameSource,
    parent: FlameNode | undefined,
    method: number,
    private readonly below: (visit: (node: number) => void) => void,
    nodes: number[],
  ) {
    super(source, parent, method);
    for (const node of nodes) this.add(source.current.total, source.baseline?.total, node);
  }

  protected makeChildren(): FlameNode[] {
    const { method, firstChild, nextSibling } = this.source.tree;
    const groups = new Map<number, number[]>();
    this.below((node) => groups.get(method[node])?.push(node) ?? groups.set(method[node], [node]));
    return [...groups].map(([callee, nodes]) => {
      const below = (visit: (node: number) => void) => {
        for (const node of nodes)
          for (let child = firstChild[node]; child; child = nextSibling[child]) visit(child);
      };
      return new MergedNode(this.source, this, callee, below, nodes);
    });
  }
}

class CallerNode extends FlameNode {
  // The stacks that pass through this box: the node at which each begins, and that of its next caller.
  private leaves: number[] = [];
  private callers: number[] = [];

  private constructor(
    source: FlameSource,
    parent: FlameNode | undefined,
    method: number,
    private readonly part: "self" | "total",
  ) {
    super(source, parent, method);
  }

  /** Of every leaf, or of these places with all that they call. */
  static root(source: FlameSource, places?: number[]): CallerNode {
    const root = new CallerNode(source, undefined, NO_METHOD, places ? "total" : "self");
    for (const node of places ?? []) root.take(node, node);
    for (let node = 0; !places && node < source.tree.size; node++)
      if (source.current.self.weight[node] || source.baseline?.self.weight[node]) root.take(node, node);
    return root;
  }

  private take(leaf: number, caller: number): void {
    this.add(this.source.current[this.part], this.source.baseline?.[this.part], leaf);
    if (caller === ROOT) return;
    this.leaves.push(leaf);
    this.callers.push(caller);
  }

  protected makeChildren(): FlameNode[] {
    const { method, parent } = this.source.tree;
    const children = new Map<number, CallerNode>();
    this.callers.forEach((node, i) => {
      let child = children.get(method[node]);
      if (!child)
        children.set(method[node], (child = new CallerNode(this.source, this, method[node], this.part)));
      child.take(this.leaves[i], parent[node]);
    });
    this.leaves = [];
    this.callers = [];
    return [...children.values()];
  }
}

/** With a method, the graph has only its callees, or inverted its callers. */
export function flameRoot(source: FlameSource, inverted: boolean, method?: number): FlameNode {
  if (method === undefined)
    return inverted ? CallerNode.root(source) : new CalleeNode(source, undefined, ROOT);
  const { tree } = source;
  const places: number[] = [];
  for (let node = 1; node < tree.size; node++)
    if (tree.method[node] === method && tree.outermost[node]) places.push(node);
  if (inverted) return CallerNode.root(source, places);
  return new MergedNode(source, undefined, NO_METHOD, (visit) => places.forEach(visit), places);
}

/** Follows the keys as far as they lead; a filter may have removed the rest of the path. */
export function findNode(tree: CallTree, root: FlameNode, keys: readonly string[]): FlameNode {
  let node = root;
  for (const key of keys) {
    const child = node.children.find(({ method }) => methodKey(tree.methods, method) === key);
    if (!child) break;
    node = child;
  }
  return node;
}

export interface Box {
  node: FlameNode;
  x: number;
  width: number;
}

const NARROWEST_BOX = 1;

/** The boxes of each depth, with `zoomed` and its callers across the whole width. */
export function layOut(zoomed: FlameNode, width: number): Box[][] {
  const rows: Box[][] = [];
  for (let node: FlameNode | undefined = zoomed; node; node = node.parent) rows.push([{ node, x: 0, width }]);
  rows.reverse();
  const scale = width / zoomed.size;
  for (;;) {
    const row: Box[] = [];
    for (const box of rows[rows.length - 1]) {
      let x = box.x;
      for (const node of box.node.children) {
        if (node.size * scale < NARROWEST_BOX) break;
        row.push({ node, x, width: node.size * scale });
        x += node.size * scale;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}
