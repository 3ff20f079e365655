import { useMemo } from "preact/hooks";
import { type EndpointSummary, summariseEndpoints } from "../analysis/endpoints";
import { formatDuration } from "../format";
import { Share } from "./parts";
import { type Column, Table } from "./Table";
import type { ViewProps } from "./use-analysis";

export function EndpointTable({ analysis }: ViewProps) {
  const { report, selection, update } = analysis;
  const rows = useMemo(() => summariseEndpoints(report.profile, selection), [selection]);
  const timeColumn = (
    id: "cpu" | "wall" | "runnable" | "waiting",
    title: string,
  ): Column<EndpointSummary> => {
    const all = rows.reduce((sum, row) => sum + row[id], 0);
    return {
      ...{ id, title, kind: "wide-figure" },
      value: (row) => row[id],
      show: (row) =>
        all ? (
          <>
            {formatDuration(row[id])} <Share share={row[id] / all} />
          </>
        ) : (
          "–"
        ),
    };
  };
  const columns: Column<EndpointSummary>[] = [
    {
      id: "name",
      title: "Endpoint",
      kind: "name",
      value: ({ name }) => name,
      show: ({ name }) => <bdi>{name}</bdi>,
    },
    timeColumn("wall", "Wall"),
    timeColumn("waiting", "Waiting"),
    ...(rows.some(({ runnable }) => runnable > 0) ? [timeColumn("runnable", "Runnable")] : []),
    timeColumn("cpu", "CPU"),
  ];
  // An endpoint that only waits has nothing to show as CPU time.
  const pick = ({ name, cpu }: EndpointSummary) =>
    update({ endpoint: name, view: "flame", zoom: [], sort: "", ...(cpu ? {} : { event: "wall" }) });
  return (
    <Table
      {...{ analysis, rows, columns, pick }}
      label="Endpoints"
      defaultSort={report.profile.events.includes("wall") ? "wall" : "cpu"}
      isPicked={({ name }) => name === selection.endpoint}
    />
  );
}

export function EndpointFilter({ analysis: { selection, update } }: ViewProps) {
  if (!selection.endpoint) return null;
  return (
    <button class="toggle" aria-pressed title="Show all endpoints" onClick={() => update({ endpoint: "" })}>
      Only <bdi>{selection.endpoint}</bdi> ×
    </button>
  );
}
