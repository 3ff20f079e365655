// Turns the report and the reader's choices into what the views show, redoing only what a change touches.
import { useMemo } from "preact/hooks";
import { CallTree, ROOT, type TreeAmounts, weighTree } from "../analysis/call-tree";
import { methodKey } from "../analysis/flame";
import { type MethodAmounts, weighMethods } from "../analysis/methods";
import { findMethods, type Matches } from "../analysis/search";
import { amountsByStack, type Selection } from "../analysis/selection";
import type { EventName, Profile, Report } from "../data/model";
import { formatWeight } from "../format";
import type { Update, ViewState } from "../state";

export interface Side {
  nodes: TreeAmounts;
  methods: MethodAmounts;
  weight: number;
}

export interface Analysis {
  report: Report;
  state: ViewState;
  update: Update;
  selection: Selection;
  tree: CallTree;
  current: Side;
  baseline: Side | undefined;
  matches: Matches | undefined;
  chosen: number | undefined;
  choose: (method: number | undefined) => void;
  format: (weight: number) => string;
}

export interface ViewProps {
  analysis: Analysis;
}

function defaultEvent({ profile: { events, series }, firstEvent }: Report, view: string): EventName {
  const sampled = events.filter((event) => series.some((each) => each.event === event));
  // Only wall samples see a thread that is blocked, which is what hot stacks are mostly asked about.
  const preferred = view === "stacks" ? "wall" : (firstEvent ?? "cpu");
  return sampled.includes(preferred) ? preferred : (sampled.at(0) ?? events.at(0) ?? "cpu");
}

function weighSide(tree: CallTree, profile: Profile, selection: Selection, scale: number): Side {
  const byStack = amountsByStack(profile, tree.nodeOfStack.length, selection);
  if (scale !== 1) byStack.weight = byStack.weight.map((weight) => weight * scale);
  const nodes = weighTree(tree, byStack);
  return { nodes, methods: weighMethods(tree, nodes), weight: nodes.total.weight[ROOT] };
}

export function useAnalysis(report: Report, state: ViewState, update: Update): Analysis {
  const { profile } = report;
  const { hideNative, hideFramework, collapse } = state;
  const event = profile.events.find((each) => each === state.event) ?? defaultEvent(report, state.view);
  // Times and threads of two recordings have nothing to do with each other.
  const range = profile.timed && !report.baseline ? state.range : undefined;
  const threads = report.baseline ? [] : state.threads.filter((index) => index in profile.threads);

  const selection = useMemo(
    () => ({ event, range, threads }),
    [event, range?.start, range?.end, threads.join()],
  );
  const tree = useMemo(
    () => new CallTree(report, { hideNative, hideFramework, collapseRecursion: collapse }),
    [report, hideNative, hideFramework, collapse],
  );
  const current = useMemo(() => weighSide(tree, profile, selection, 1), [tree, selection]);
  const baseline = useMemo(
    () => report.baseline && weighSide(tree, report.baseline, selection, report.baselineScale[event] ?? 1),
    [tree, selection],
  );
  const matches = useMemo(() => findMethods(tree, state.search), [tree, state.search]);
  const chosen = useMemo(() => {
    const index = state.method ? tree.methods.findIndex((_, i) => methodKey(tree, i) === state.method) : -1;
    return index < 0 ? undefined : index;
  }, [tree, state.method]);

  return {
    ...{ report, state, update, selection, tree, current, baseline, matches, chosen },
    choose: (method) => update({ method: method === undefined ? "" : methodKey(tree, method) }),
    format: (weight) => formatWeight(weight, profile.units[event] ?? "count"),
  };
}
