// Turns the report and the reader's choices into what the views show, redoing only what a change touches.
import { useMemo } from "preact/hooks";
import { CallTree, ROOT, type TreeAmounts, weighTree } from "../analysis/call-tree";
import { type Change, compare, type Part } from "../analysis/change";
import type { Amount, FlameNode } from "../analysis/flame";
import { methodKey, methodOfKey } from "../analysis/keys";
import { type MethodAmounts, weighMethods } from "../analysis/methods";
import { findMethods, type Matches } from "../analysis/search";
import { amountsByStack, idleStacks, type Selection } from "../analysis/selection";
import type { EventName, Profile, Report, Scale, Unit } from "../data/model";
import { formatShare, formatWeight } from "../format";
import type { Update, ViewState } from "../state";

export type { Part };

export interface Side {
  nodes: TreeAmounts;
  methods: MethodAmounts;
  weight: number;
}

export interface Analysis {
  report: Report;
  state: ViewState;
  update: Update;
  events: EventName[];
  selection: Selection;
  tree: CallTree;
  current: Side;
  baseline: Side | undefined;
  scale: Scale;
  matches: Matches | undefined;
  chosen: number | undefined;
  /** The method at which the flame graph begins. */
  root: number | undefined;
  choose: (method: number | undefined) => void;
  format: (weight: number) => string;
  /** Only in a comparison. */
  changeOfNode: (node: FlameNode) => Change;
  changeOfMethod: (part: Part, method: number) => Change;
}

export interface ViewProps {
  analysis: Analysis;
}

const UNSCALED: Scale = {
  ...{
    factor: 1,
    driftedFactor: 1,
    sampleRatio: 1,
    leastChange: 0,
    limits: { self: [], total: [] },
    overallLimit: 0,
  },
  ...{ requests: 0, hasUnit: true, withoutIdle: false, basis: "", smallestChange: "" },
};

function formatAmount(weight: number, unit: Unit, { requests }: Scale): string {
  if (!requests) return formatWeight(weight, unit);
  return unit === "count" ? (weight / requests).toPrecision(3) : formatWeight(weight / requests, unit);
}

function defaultEvent({ profile, firstEvent }: Report, events: EventName[], view: string): EventName {
  const sampled = events.filter((event) => profile.series.some((each) => each.event === event));
  // Only wall samples see a thread that is blocked, which is what hot stacks are mostly asked about.
  const preferred = view === "stacks" ? "wall" : (firstEvent ?? "cpu");
  return sampled.includes(preferred) ? preferred : (sampled.at(0) ?? events.at(0) ?? "cpu");
}

function weighSide(
  tree: CallTree,
  profile: Profile,
  selection: Selection,
  scale: number,
  leftOut: Uint8Array | undefined,
): Side {
  const byStack = amountsByStack(profile, tree.nodeOfStack.length, selection);
  leftOut?.forEach((isLeftOut, stack) => {
    if (isLeftOut) byStack.weight[stack] = byStack.count[stack] = 0;
  });
  if (scale !== 1) byStack.weight = byStack.weight.map((weight) => weight * scale);
  const nodes = weighTree(tree, byStack);
  return { nodes, methods: weighMethods(tree, nodes), weight: nodes.total.weight[ROOT] };
}

function amountOf({ methods }: Side, part: Part, method: number): Amount {
  return { weight: methods[part].weight[method], count: methods[part].count[method] };
}

/** The key of the method of that name, as findings and tables give it; empty if no sample has it. */
export function keyOfName({ tree }: Analysis, name: string): string {
  const method = tree.methods.findIndex((each) => each.name === name);
  return method < 0 ? "" : methodKey(tree.methods, method);
}

export function useAnalysis(report: Report, state: ViewState, update: Update): Analysis {
  const { profile } = report;
  const { hideNative, hideFramework, collapse } = state;
  const events = profile.events.filter((each) => !report.baseline || each in report.scales);
  const event = events.find((each) => each === state.event) ?? defaultEvent(report, events, state.view);
  const scale = report.scales[event] ?? UNSCALED;
  // Times and threads of two recordings have nothing to do with each other.
  const range = profile.timed && !report.baseline ? state.range : undefined;
  const threads = report.baseline ? [] : state.threads.filter((index) => index in profile.threads);

  const endpoint = profile.endpoints.includes(state.endpoint) ? state.endpoint : "";
  const request = profile.requests.some(({ spanId }) => spanId === state.request) ? state.request : "";

  const selection = useMemo(
    () => ({ event, range, threads, endpoint, request }),
    [event, range?.start, range?.end, threads.join(), endpoint, request],
  );
  const tree = useMemo(
    () => new CallTree(report, { hideNative, hideFramework, collapseRecursion: collapse }),
    [report, hideNative, hideFramework, collapse],
  );
  const withoutIdle = scale.withoutIdle || (state.hideIdle && event === "wall");
  const leftOut = useMemo(
    () => (withoutIdle ? idleStacks(report.stacks, event) : undefined),
    [report, event, withoutIdle],
  );
  const current = useMemo(() => weighSide(tree, profile, selection, 1, leftOut), [tree, selection, leftOut]);
  const baseline = useMemo(
    () => report.baseline && weighSide(tree, report.baseline, selection, scale.factor, leftOut),
    [tree, selection, leftOut],
  );
  const matches = useMemo(() => findMethods(tree, state.search), [tree, state.search]);
  // A filter may have left nothing of it.
  const [chosen, root] = [state.method, state.root].map((key) => {
    const method = key ? methodOfKey(tree.methods, key) : undefined;
    const isThere = (side?: Side) => method !== undefined && side?.methods.total.weight[method];
    return isThere(current) || isThere(baseline) ? method : undefined;
  });

  return {
    ...{ report, state, update, events, selection, tree, current, baseline, scale, matches, chosen, root },
    choose: (method) => update({ method: method === undefined ? "" : methodKey(tree.methods, method) }),
    format: (weight) =>
      scale.hasUnit
        ? formatAmount(weight, profile.units[event] ?? "count", scale)
        : formatShare(weight / (current.weight || 1)),
    changeOfNode: (node) => compare(node.baseline, node.amount, scale, "total", node.method),
    changeOfMethod: (part, method) => {
      const before = baseline ?? current;
      const change = compare(
        amountOf(before, part, method),
        amountOf(current, part, method),
        scale,
        part,
        method,
      );
      // A method that only gained or lost weight of its own is neither new nor gone.
      const inBoth = before.methods.total.weight[method] > 0 && current.methods.total.weight[method] > 0;
      return inBoth ? { ...change, status: "changed" } : change;
    },
  };
}
