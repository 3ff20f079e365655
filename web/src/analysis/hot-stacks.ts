// The arithmetic of src/analysis/hot_stacks.cpp, over the chosen range and threads. The page tests hold the two
// to the same results.
import { type Interval, NO_THREAD, type Report, RUNNABLE, RUNNING, type Series } from "../data/model";
import { type CallTree, ROOT } from "./call-tree";
import { selectedSeries, type Selection, weightWithin } from "./selection";

const LONGEST_GAP = 1e9;

export interface HotStack {
  node: number;
  size: number;
  threads: number;
  stays: number;
  total: number;
  running: number;
  runnable: number;
  /** The part of `total` that no stay in a deeper fragment explains; it gives the rank. */
  own: number;
  longest: number;
  longestStay: Interval & { thread: number };
  idle: boolean;
}

interface Fragment extends HotStack {
  lastThread: number;
  outlastedDeeper: boolean;
}

/** A stretch in one fragment, with the thread's sums at its start. */
class Stay {
  node = ROOT;
  time = 0;
  total = 0;
  running = 0;
  runnable = 0;
  samples = 0;
  deeper = 0;
  longestDeeper = 0;
}

class Follower {
  private total = 0;
  private running = 0;
  private runnable = 0;
  private samples = 0;
  private seenUntil = 0;
  private depth = 0;
  /** The first `depth` are the current stack, root first; the others wait to be used again. */
  private readonly stays: Stay[] = [];

  constructor(
    private readonly tree: CallTree,
    private readonly depths: Int32Array,
    private readonly fragments: Map<number, Fragment>,
    private readonly series: Series,
  ) {}

  follow(range: Interval | undefined): void {
    const { event, time, weight, count, state, stack } = this.series;
    for (let i = 0; i < time.length; i++) {
      const inside = weightWithin(this.series, i, range);
      if (inside < 0) continue;
      const start = Math.max(time[i], range?.start ?? -Infinity);
      if (event === "wall" && start - this.seenUntil > LONGEST_GAP) this.leave(0);
      this.enter(stack[i] === 0 ? ROOT : this.tree.nodeOfStack[stack[i]], start);
      this.seenUntil = start + inside;
      this.total += inside;
      this.samples += inside === weight[i] ? count[i] : Math.round((count[i] * inside) / weight[i]);
      if (state[i] === RUNNING) this.running += inside;
      if (state[i] === RUNNABLE) this.runnable += inside;
    }
    this.leave(0);
  }

  private enter(leaf: number, time: number): void {
    const { parent } = this.tree;
    const depth = this.depths[leaf];
    let kept = depth;
    for (let at = leaf; kept > 0 && (kept > this.depth || this.stays[kept - 1].node !== at); kept--)
      at = parent[at];
    this.leave(kept);
    while (this.stays.length < depth) this.stays.push(new Stay());
    for (let level = depth, node = leaf; level > kept; level--, node = parent[node]) {
      const stay = this.stays[level - 1];
      stay.node = node;
      stay.time = time;
      stay.total = this.total;
      stay.running = this.running;
      stay.runnable = this.runnable;
      stay.samples = this.samples;
      stay.deeper = stay.longestDeeper = 0;
    }
    this.depth = depth;
  }

  private leave(kept: number): void {
    while (this.depth > kept) {
      const stay = this.stays[--this.depth];
      if (this.samples - stay.samples < 2) continue;
      const duration = this.total - stay.total;
      this.record(stay, duration);
      if (this.depth === 0) continue;
      const caller = this.stays[this.depth - 1];
      caller.deeper += duration;
      caller.longestDeeper = Math.max(caller.longestDeeper, duration);
    }
  }

  private record(stay: Stay, duration: number): void {
    const { thread } = this.series;
    const place = () => ({ start: stay.time, end: this.seenUntil, thread });
    let fragment = this.fragments.get(stay.node);
    if (!fragment) {
      fragment = {
        ...{
          node: stay.node,
          size: this.depths[stay.node],
          threads: 0,
          stays: 0,
          total: 0,
          running: 0,
          runnable: 0,
          own: 0,
        },
        ...{
          longest: duration,
          longestStay: place(),
          idle: false,
          lastThread: NO_THREAD,
          outlastedDeeper: false,
        },
      };
      this.fragments.set(stay.node, fragment);
    }
    fragment.stays++;
    fragment.total += duration;
    fragment.own += duration - stay.deeper;
    fragment.running += this.running - stay.running;
    fragment.runnable += this.runnable - stay.runnable;
    if (duration > fragment.longest) {
      fragment.longest = duration;
      fragment.longestStay = place();
    }
    if (fragment.lastThread !== thread) fragment.threads++;
    fragment.lastThread = thread;
    if (duration > stay.longestDeeper) fragment.outlastedDeeper = true;
  }
}

/** Orders two stacks of one depth by the names at which they part. */
function byName({ parent, method, methods }: CallTree, a: number, b: number): number {
  while (parent[a] !== parent[b]) [a, b] = [parent[a], parent[b]];
  const [first, second] = [a, b].map(
    (node) => `${methods[method[node]].name}\0${methods[method[node]].module}`,
  );
  return first < second ? -1 : Number(first > second);
}

/** Best first. `tree` has no hidden or folded frames. */
export function hotStacks(report: Report, tree: CallTree, selection: Selection): HotStack[] {
  const depths = new Int32Array(tree.size);
  for (let node = 1; node < tree.size; node++) depths[node] = depths[tree.parent[node]] + 1;
  const idle = new Uint8Array(tree.size);
  for (let stack = 1; stack < tree.nodeOfStack.length; stack++)
    idle[tree.nodeOfStack[stack]] |= report.stacks.idle[stack];

  const fragments = new Map<number, Fragment>();
  for (const series of selectedSeries(report.profile, selection))
    if (series.thread !== NO_THREAD) new Follower(tree, depths, fragments, series).follow(selection.range);
  const found = [...fragments.values()].filter(({ outlastedDeeper }) => outlastedDeeper);
  for (const fragment of found) fragment.idle = idle[fragment.node] > 0;
  return found.sort(
    (a, b) => b.own - a.own || b.longest - a.longest || b.size - a.size || byName(tree, a.node, b.node),
  );
}
