// The side panel: the chosen method, or the hottest ones while none is chosen.
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { type Line, linesOf, type Neighbour, neighboursOf } from "../analysis/methods";
import { baseName, formatShare } from "../format";
import { CATEGORY_TITLES, categoryOf } from "./colours";
import { importance } from "./MethodTable";
import { ChangeText, MethodName, Share, usePage } from "./parts";
import type { Analysis, ViewProps } from "./use-analysis";

const HOTTEST_SHOWN = 25;

function List(props: { title: string; hint: string; rows: ComponentChildren[]; pageSize?: number }) {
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

function Hottest({ analysis }: ViewProps) {
  const { tree, current, baseline, matches } = analysis;
  const self = current.methods.self.weight;
  const methods = useMemo(() => {
    const rank = (method: number) =>
      baseline ? importance(analysis.changeOfMethod("self", method)) : self[method];
    return [...tree.methods.keys()]
      .filter((method) => rank(method) > 0 && (!matches || matches.methods[method]))
      .sort((a, b) => rank(b) - rank(a))
      .slice(0, HOTTEST_SHOWN);
  }, [current, matches]);
  const figure = (method: number) =>
    baseline ? (
      <ChangeText analysis={analysis} change={analysis.changeOfMethod("self", method)} />
    ) : (
      <Share share={self[method] / current.weight} />
    );
  if (!methods.length)
    return (
      <p class="empty">
        {baseline ? "No change beyond sampling noise." : "No method with weight of its own."}
      </p>
    );
  const rows = methods.map((method) => methodRow(analysis, method, figure(method)));
  return (
    <List
      title={baseline ? "Largest changes" : "Hottest methods"}
      hint="self"
      rows={rows}
      pageSize={HOTTEST_SHOWN}
    />
  );
}

interface Lists {
  callers: Neighbour[];
  callees: Neighbour[];
  lines: Line[];
}

function Chosen({ analysis, method }: ViewProps & { method: number }) {
  const { report, tree, current, baseline, format } = analysis;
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
  return (
    <aside aria-label="Method">
      {chosen === undefined ? (
        <Hottest analysis={analysis} />
      ) : (
        <Chosen key={chosen} analysis={analysis} method={chosen} />
      )}
    </aside>
  );
}
