// What requests wait for: queries, locks and awaits. These figures are of the whole recording.
import type { LockWait, PendingAwaits, Query } from "../data/answers";
import { formatCount, formatDuration } from "../format";
import { type Column, figureColumn, Table, textColumn } from "./Table";
import { type Analysis, keyOfName, type ViewProps } from "./use-analysis";

/** Picking a row shows the stacks of its method, if a sample has met it. */
function WaitTable<Row extends { method: string; endpoint?: string }>(props: {
  analysis: Analysis;
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  defaultSort: string;
}) {
  const { analysis } = props;
  const { selection, update } = analysis;
  const rows = props.rows.filter(
    ({ endpoint }) => !selection.endpoint || endpoint === undefined || endpoint === selection.endpoint,
  );
  const pick = (row: Row) => {
    const method = keyOfName(analysis, row.method);
    if (method) update({ view: "flame", event: "wall", method, zoom: [], sort: "" });
  };
  return (
    <div class="with-caption">
      <Table {...props} {...{ rows, pick }} isPicked={() => false} />
      {(selection.range !== undefined || selection.threads.length > 0) && (
        <p class="caption muted">These figures are of the whole recording.</p>
      )}
    </div>
  );
}

const QUERY_COLUMNS: Column<Query>[] = [
  textColumn("name", "Query", "name", ({ name }) => name),
  figureColumn("time", "Time", ({ time }) => time, formatDuration),
  {
    ...{ id: "count", title: "Count", kind: "figure" },
    value: ({ count, estimatedCount }) => count ?? estimatedCount ?? 0,
    show: ({ count, estimatedCount }) =>
      count !== null ? formatCount(count) : estimatedCount ? `~${formatCount(estimatedCount)}` : "–",
  },
  figureColumn("longest", "Longest", ({ longest }) => longest, formatDuration),
  textColumn("endpoint", "Endpoint", "text", ({ endpoint }) => endpoint),
  textColumn("method", "Called by", "text", ({ method, place }) => (place ? `${place} ${method}` : method)),
];

export function QueryTable({ analysis }: ViewProps) {
  return (
    <WaitTable
      {...{ analysis }}
      label="Queries"
      rows={analysis.report.profile.queries}
      columns={QUERY_COLUMNS}
      defaultSort="time"
    />
  );
}

const LOCK_COLUMNS: Column<LockWait>[] = [
  textColumn("method", "Waits in", "text", ({ method }) => method),
  figureColumn("time", "Time", ({ time }) => time, formatDuration),
  textColumn("holder", "While the holder was in", "name", ({ holder }) => holder),
];

export function LockTable({ analysis }: ViewProps) {
  return (
    <WaitTable
      {...{ analysis }}
      label="Lock holders"
      rows={analysis.report.profile.lockWaits}
      columns={LOCK_COLUMNS}
      defaultSort="time"
    />
  );
}

const AWAIT_COLUMNS: Column<PendingAwaits>[] = [
  textColumn("place", "Waits at", "name", ({ place }) => place),
  figureColumn("latest", "At the end", ({ latest }) => latest, formatCount),
  figureColumn("most", "At most", ({ most }) => most, formatCount),
  textColumn("call", "For", "text", ({ call }) => call),
  textColumn("endpoint", "Endpoint", "text", ({ endpoint }) => endpoint),
];

export function AwaitTable({ analysis }: ViewProps) {
  return (
    <WaitTable
      {...{ analysis }}
      label="Pending awaits"
      rows={analysis.report.profile.awaits}
      columns={AWAIT_COLUMNS}
      defaultSort="most"
    />
  );
}
