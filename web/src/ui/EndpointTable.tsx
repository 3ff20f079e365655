import { useMemo } from "preact/hooks";
import { type EndpointSummary, summariseEndpoints } from "../analysis/endpoints";
import type { EndpointFigures } from "../data/answers";
import { formatCount, formatDuration, formatShare } from "../format";
import { Share } from "./parts";
import { type Column, figureColumn, Table, textColumn } from "./Table";
import type { Analysis, ViewProps } from "./use-analysis";

type Row = EndpointSummary & { figures?: EndpointFigures; before?: EndpointSummary };

const NOTHING = { cpu: 0, wall: 0, runnable: 0, waiting: 0 };
const FIGURE_TITLES = { requests: "Requests", mean: "Mean", p95: "p95", longest: "Longest" };

/** Requests are counted over the whole recording, so a part of it has no such figures. */
function rowsOf({ report: { profile, baseline }, selection }: Analysis): Row[] {
  const rows = new Map<string, Row>(summariseEndpoints(profile, selection).map((row) => [row.name, row]));
  const rowOf = (name: string) => rows.get(name) ?? { name, ...NOTHING };
  for (const figures of selection.range || selection.threads.length ? [] : profile.endpointFigures)
    rows.set(figures.name, { ...rowOf(figures.name), figures });
  for (const before of baseline ? summariseEndpoints(baseline, selection) : [])
    rows.set(before.name, { ...rowOf(before.name), before });
  return [...rows.values()];
}

function changeColumn({ report }: Analysis, id: "cpu" | "wall", title: string): Column<Row> {
  const before = (row: Row) => (row.before?.[id] ?? 0) * (report.scales[id]?.factor ?? 1);
  const show = (row: Row) => {
    const change = row[id] / before(row) - 1;
    return Number.isFinite(change)
      ? (change < 0 ? "−" : "+") + formatShare(Math.abs(change))
      : row[id]
        ? "new"
        : "–";
  };
  return { id: `${id}Change`, title, kind: "figure", value: (row) => row[id] - before(row), show };
}

export function EndpointTable({ analysis }: ViewProps) {
  const { report, selection, update } = analysis;
  const all = useMemo(() => rowsOf(analysis), [selection]);
  const rows = useMemo(() => all.filter(({ name }) => name), [all]);
  const timeColumn = (id: keyof typeof NOTHING, title: string): Column<Row>[] => {
    // As in the terminal, CPU is a share of all of it. Idle threads would dwarf any other share.
    const whole = (id === "cpu" ? all : rows).reduce((sum, row) => sum + row[id], 0);
    const show = (row: Row) =>
      whole ? (
        <>
          {formatDuration(row[id])} <Share share={row[id] / whole} />
        </>
      ) : (
        "–"
      );
    const change =
      (id === "cpu" || id === "wall") && id in report.scales
        ? [changeColumn(analysis, id, `${title} change`)]
        : [];
    return [{ id, title, kind: "wide-figure", value: (row) => row[id], show }, ...change];
  };
  const columns = [
    textColumn<Row>("name", "Endpoint", "name", ({ name }) => name),
    ...(["requests", "mean", "p95", "longest"] as const)
      .filter((id) => rows.some(({ figures }) => figures?.[id]))
      .map((id) =>
        figureColumn<Row>(
          id,
          FIGURE_TITLES[id],
          ({ figures }) => figures?.[id],
          id === "requests" ? formatCount : formatDuration,
        ),
      ),
    ...timeColumn("wall", "Wall"),
    ...timeColumn("waiting", "Waiting"),
    ...(rows.some(({ runnable }) => runnable > 0) ? timeColumn("runnable", "Runnable") : []),
    ...timeColumn("cpu", "CPU"),
  ];
  // An endpoint that mostly waits has little to show as CPU time.
  const pick = ({ name, cpu, waiting }: Row) =>
    update({
      endpoint: name,
      request: "",
      view: "flame",
      zoom: [],
      sort: "",
      ...(cpu > waiting ? {} : { event: "wall" }),
    });
  return (
    <Table
      {...{ analysis, rows, columns, pick }}
      label="Endpoints"
      defaultSort={
        "cpu" in report.scales ? "cpuChange" : report.profile.events.includes("wall") ? "wall" : "cpu"
      }
      isPicked={({ name }) => name === selection.endpoint}
    />
  );
}

export function EndpointFilter({ analysis: { selection, update } }: ViewProps) {
  const { endpoint, request } = selection;
  if (!endpoint && !request) return null;
  return (
    <button
      class="toggle"
      aria-pressed
      title="Show all samples"
      onClick={() => update(request ? { request: "" } : { endpoint: "" })}
    >
      Only <bdi>{request ? "one request" : endpoint}</bdi> ×
    </button>
  );
}
