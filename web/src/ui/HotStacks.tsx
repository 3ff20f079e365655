import { useMemo, useState } from "preact/hooks";
import { CallTree, ROOT } from "../analysis/call-tree";
import { type HotStack, hotStacks } from "../analysis/hot-stacks";
import { knowsStates } from "../analysis/threads";
import { threadLabel } from "../data/model";
import { formatDuration, formatShare, plural } from "../format";
import { categoryOf } from "./colours";
import { moveFocusAmong } from "./focus";
import { MethodName, usePage } from "./parts";
import type { ViewProps } from "./use-analysis";

const PLAIN = { hideNative: false, hideFramework: false, collapseRecursion: false };

/** Deepest first, as in a stack trace. */
function methodsOf(tree: CallTree, node: number): number[] {
  const methods = [];
  for (; node !== ROOT; node = tree.parent[node]) methods.push(tree.method[node]);
  return methods;
}

interface EntryProps extends ViewProps {
  tree: CallTree;
  stack: HotStack;
  withStates: boolean;
  withRunnable: boolean;
}

function Entry({ analysis, tree, stack, withStates, withRunnable }: EntryProps) {
  const [open, setOpen] = useState(false);
  const methods = methodsOf(tree, stack.node);
  const entry = tree.methods[methods[0]];
  const own = methods
    .map((method) => tree.methods[method])
    .find((method) => categoryOf(method) === "application");
  const { thread, ...range } = stack.longestStay;
  const figures = {
    own: formatDuration(stack.own),
    total: formatDuration(stack.total),
    longest: formatDuration(stack.longest),
    ...(withStates && { running: formatShare(stack.running / (stack.total || 1)) }),
    ...(withRunnable && { runnable: formatShare(stack.runnable / (stack.total || 1)) }),
    threads: stack.threads,
    frames: stack.size,
  };
  return (
    <details class="hot-stack" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class="entry">
          <MethodName method={entry} />
          <span class="muted">
            {[stack.idle && "idle", own !== entry && own && `under ${own.name}`, entry.module]
              .filter(Boolean)
              .join(" · ")}
          </span>
        </span>
        {Object.entries(figures).map(([name, text]) => (
          <span key={name} class="stat">
            <b>{text}</b>
            <span class="muted">{name}</span>
          </span>
        ))}
      </summary>
      {open && (
        <div class="frames">
          <button
            class="small"
            onClick={() => analysis.update({ range, threads: [thread], event: analysis.selection.event })}
          >
            Filter to the longest of {plural(stack.stays, "stay")}
          </button>
          <span class="muted">
            It was on <bdi>{threadLabel(analysis.report.profile.threads[thread])}</bdi>{" "}
            {analysis.report.profile.threads[thread].osId || ""}, from {(range.start / 1e9).toFixed(2)} s.
          </span>
          {methods.map((method, depth) => (
            <button key={depth} class="row" onClick={() => analysis.choose(method)}>
              <MethodName method={tree.methods[method]} />
              <span class="muted">{tree.methods[method].module}</span>
            </button>
          ))}
        </div>
      )}
    </details>
  );
}

export function HotStacks({ analysis }: ViewProps) {
  const { report, selection, state, update, matches } = analysis;
  const isTime = selection.event === "cpu" || selection.event === "wall";
  const isPlain = !state.hideNative && !state.hideFramework && !state.collapse;
  const tree = useMemo(() => (isPlain ? analysis.tree : new CallTree(report, PLAIN)), [report]);
  const found = useMemo(() => (isTime ? hotStacks(report, tree, selection) : []), [selection]);
  const wanted = useMemo(
    () =>
      found.filter(({ node }) => !matches || methodsOf(tree, node).some((method) => matches.methods[method])),
    [found, matches],
  );
  const busy = wanted.filter(({ idle }) => !idle);
  const withStates = useMemo(() => knowsStates(report.profile), [report]);
  const withRunnable = found.some(({ runnable }) => runnable > 0);
  const byLongest = state.sort === "longest";
  const listed = state.showIdle ? wanted : busy;
  const [shown, more] = usePage(byLongest ? [...listed].sort((a, b) => b.longest - a.longest) : listed, 50);
  if (!isTime) return <p class="empty">Hot stacks come from CPU or wall samples.</p>;
  return (
    <div class="scroller" role="region" aria-label="Hot stacks" onKeyDown={moveFocusAmong("summary")}>
      <div class="caption">
        <span class="muted hint">
          Where a thread stayed over consecutive samples. Own time is what no deeper stack explains.
        </span>
        <button
          class={byLongest ? "small active" : "small"}
          aria-pressed={byLongest}
          onClick={() => update({ sort: byLongest ? "" : "longest" })}
        >
          Longest first
        </button>
        <button
          class="small"
          aria-pressed={state.showIdle}
          onClick={() => update({ showIdle: !state.showIdle })}
        >
          {state.showIdle ? "Hide" : "Show"} {plural(wanted.length - busy.length, "idle stack")}
        </button>
      </div>
      {shown.map((stack) => (
        <Entry key={stack.node} {...{ analysis, tree, stack, withStates, withRunnable }} />
      ))}
      {!shown.length && <p class="empty">No busy thread kept a stack over two samples.</p>}
      {more}
    </div>
  );
}
