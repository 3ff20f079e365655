// The side panel: the chosen method, or the hottest ones while none is chosen.
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import {
  type Line,
  linesOf,
  type Neighbour,
  neighboursOf,
  weighUserCode,
  weighUserLines,
} from "../analysis/methods";
import type { EventName } from "../data/model";
import { baseName, formatShare } from "../format";
import { CATEGORY_TITLES, categoryOf } from "./colours";
import { moveFocusAmong } from "./focus";
import { importance } from "./MethodTable";
import { ChangeText, MethodName, Share, usePage } from "./parts";
import type { Analysis, Part, ViewProps } from "./use-analysis";

const HOTTEST_SHOWN = 25;
/** The leaves of these are types. */
const LEAF_TITLES: Partial<Record<EventName, string>> = {
  alloc: "Allocated types",
  exception: "Thrown types",
};

function List(props: { title: string; hint?: string; rows: ComponentChildren[]; pageSize?: number }) {
  const [shown, more] = usePage(props.rows, props.pageSize ?? 8);
  if (!shown.length) return null;
  return (
    <section aria-label={props.title}>
      <h3>
        {props.title} <span>{props.hint}</span>
      </h3>
      {shown}
      {more}
    </section>
  );
}

function methodRow(analysis: Analysis, method: number, figure: ComponentChildren) {
  return (
    <button class="row" key={method} onClick={() => analysis.choose(method)}>
      <MethodName method={analysis.tree.methods[method]} />
      {figure}
    </button>
  );
}

/** The methods that match the search and have a positive rank, best first. */
function ranked({ tree, matches }: Analysis, rankOf: (method: number) => number): number[] {
  const ranks = tree.methods.map((_, method) => (!matches || matches.methods[method] ? rankOf(method) : 0));
  return [...ranks.keys()]
    .filter((method) => ranks[method] > 0)
    .sort((a, b) => ranks[b] - ranks[a])
    .slice(0, HOTTEST_SHOWN);
}

function Changes({ analysis }: ViewProps) {
  const { current, matches, changeOfMethod } = analysis;
  const [self, total] = useMemo(
    () =>
      (["self", "total"] as const).map((part) =>
        ranked(analysis, (method) => importance(changeOfMethod(part, method))),
      ),
    [current, matches],
  );
  const rows = (methods: number[], part: Part) =>
    methods.map((method) =>
      methodRow(analysis, method, <ChangeText analysis={analysis} change={changeOfMethod(part, method)} />),
    );
  return (
    <>
      {!self.length && !total.length && <p class="empty">Every change is within sampling noise.</p>}
      <List title="Largest changes of self" rows={rows(self, "self")} />
      <List title="Largest changes of total" rows={rows(total, "total")} />
      <p class="muted key">
        ~ and grey mark a change that sampling alone could give. A box is as wide as before and after
        together; + marks a new frame, and − one that has vanished.
      </p>
    </>
  );
}

function UserLines({ analysis }: ViewProps) {
  const { report, current } = analysis;
  const { frames, files } = report;
  const rows = useMemo(() => weighUserLines(report, current.nodes).slice(0, HOTTEST_SHOWN), [current]).map(
    ([frame, weight]) => (
      <button
        class="row"
        key={frame}
        title={report.methods[frames.method[frame]].name}
        onClick={() => analysis.choose(frames.method[frame])}
      >
        <code>
          {baseName(files[frames.file[frame]])}:{frames.line[frame]}
        </code>
        <Share share={weight / current.weight} />
      </button>
    ),
  );
  return <List title="Hot lines" hint="of your code" rows={rows} pageSize={5} />;
}

function Hottest({ analysis }: ViewProps) {
  const { tree, current, matches, selection } = analysis;
  const userCode = useMemo(() => weighUserCode(tree, current.nodes), [current]);
  const [userRows, selfRows] = useMemo(
    () =>
      [userCode, current.methods.self.weight].map((weights) =>
        ranked(analysis, (method) => weights[method]).map((method) =>
          methodRow(analysis, method, <Share share={weights[method] / current.weight} />),
        ),
      ),
    [current, matches],
  );
  return (
    <>
      <List title="Your code" hint="with the libraries it calls" rows={userRows} pageSize={5} />
      {selection.event !== "cpu" && selection.event !== "wall" && <UserLines analysis={analysis} />}
      <List
        title={LEAF_TITLES[selection.event] ?? "Hottest methods"}
        hint="self"
        rows={selfRows}
        pageSize={HOTTEST_SHOWN}
      />
    </>
  );
}

interface Lists {
  callers: Neighbour[];
  callees: Neighbour[];
  lines: Line[];
}

function Chosen({ analysis, method }: ViewProps & { method: number }) {
  const { report, tree, current, baseline, format, state, update } = analysis;
  // A method that has vanished is described as it was.
  const side = baseline && current.methods.total.weight[method] === 0 ? baseline : current;
  const when = baseline ? (side === baseline ? ", before" : ", after") : "";
  const total = side.methods.total.weight[method];
  // In an effect, so that a zoom is on screen before these walk a large tree.
  const [{ callers, callees, lines }, setLists] = useState<Lists>({ callers: [], callees: [], lines: [] });
  useEffect(
    () =>
      setLists({
        ...neighboursOf(tree, side.nodes, method),
        lines: linesOf(report, tree, side.nodes, method),
      }),
    [side, method],
  );
  const neighbourRows = (neighbours: Neighbour[]) =>
    neighbours.map((other) => methodRow(analysis, other.method, <Share share={other.weight / total} />));
  const described = tree.methods[method];
  return (
    <>
      <header>
        <h2>{described.name}</h2>
        <button class="icon" aria-label="Close" onClick={() => analysis.choose(undefined)}>
          ×
        </button>
      </header>
      <p class="muted">
        <i class={`swatch ${categoryOf(described)}`} />
        {[CATEGORY_TITLES[categoryOf(described)], described.module].filter(Boolean).join(" · ")}
      </p>
      <dl class="tiles">
        {(["self", "total"] as const).map((part) => (
          <div key={part}>
            <dt>{part}</dt>
            <dd>
              {format(current.methods[part].weight[method])}{" "}
              {baseline ? (
                <ChangeText analysis={analysis} change={analysis.changeOfMethod(part, method)} />
              ) : (
                <small>{formatShare(current.methods[part].weight[method] / (current.weight || 1))}</small>
              )}
            </dd>
          </div>
        ))}
      </dl>
      <p class="graphs">
        {[true, false].map((invert) => (
          <button
            key={invert}
            class="small"
            onClick={() => update({ view: "flame", root: state.method, invert, zoom: [] })}
          >
            Graph of its {invert ? "callers" : "callees"}
          </button>
        ))}
      </p>
      <List
        title="Hot lines"
        hint={`share of its total${when}`}
        rows={lines.map((line, index) => (
          <div class="row" key={index} title={`${line.file}:${line.line}`}>
            <code>
              {baseName(line.file)}:{line.line}
            </code>
            <span class="muted">self {format(line.self)}</span>
            <Share share={line.total / total} />
          </div>
        ))}
      />
      <List title="Callers" hint={`share of its total${when}`} rows={neighbourRows(callers)} />
      <List title="Callees" hint={`share of its total${when}`} rows={neighbourRows(callees)} />
    </>
  );
}

export function MethodPanel({ analysis }: ViewProps) {
  const { chosen } = analysis;
  const Ranking = analysis.baseline ? Changes : Hottest;
  return (
    <aside
      aria-label="Method"
      class={chosen === undefined ? "" : "sheet"}
      onKeyDown={moveFocusAmong("button")}
    >
      {chosen === undefined ? (
        <Ranking analysis={analysis} />
      ) : (
        <Chosen key={chosen} analysis={analysis} method={chosen} />
      )}
    </aside>
  );
}
