import { useMemo } from "preact/hooks";
import { summariseThreads, type ThreadSummary, waitsForCores } from "../analysis/threads";
import { threadLabel } from "../data/model";
import { formatDuration } from "../format";
import { toggleThread } from "./Lanes";
import { Share } from "./parts";
import { type Column, Table } from "./Table";
import type { ViewProps } from "./use-analysis";

function moment(time: number, exact: boolean, otherwise: string): string {
  return `${exact ? "" : otherwise}${(time / 1e9).toFixed(3)} s`;
}

export function ThreadTable({ analysis }: ViewProps) {
  const { profile } = analysis.report;
  const { range, threads } = analysis.selection;
  const rows = useMemo(() => summariseThreads(profile, range), [range]);
  const hasRunnable = useMemo(() => waitsForCores(profile), [profile]);
  const allCpu = rows.reduce((sum, { cpu }) => sum + cpu, 0) || 1;
  const timeColumn = (id: "running" | "runnable" | "waiting", title: string): Column<ThreadSummary> => ({
    ...{ id, title, kind: "figure" },
    value: (row) => row[id],
    show: (row) => (row.series.wall ? formatDuration(row[id]) : "–"),
  });
  const columns: Column<ThreadSummary>[] = [
    {
      ...{ id: "name", title: "Thread", kind: "name" },
      value: ({ thread }) => thread.name.toLowerCase(),
      show: ({ thread }) => <bdi>{threadLabel(thread)}</bdi>,
    },
    {
      id: "id",
      title: "Id",
      kind: "figure",
      value: (row) => row.thread.osId,
      show: (row) => row.thread.osId || "–",
    },
    {
      ...{ id: "cpu", title: "CPU", kind: "wide-figure" },
      value: ({ cpu }) => cpu,
      show: ({ cpu }) => (
        <>
          {formatDuration(cpu)} <Share share={cpu / allCpu} />
        </>
      ),
    },
    timeColumn("running", "Running"),
    ...(hasRunnable ? [timeColumn("runnable", "Runnable")] : []),
    timeColumn("waiting", "Waiting"),
    {
      ...{ id: "created", title: "Created", kind: "wide-figure" },
      value: ({ thread }) => thread.start,
      show: ({ thread }) =>
        thread.start <= 0 ? "before the recording" : moment(thread.start, thread.startExact, "first seen "),
    },
    {
      ...{ id: "ended", title: "Ended", kind: "wide-figure" },
      value: ({ thread }) => (thread.ended ? thread.end : Infinity),
      show: ({ thread }) =>
        thread.ended ? moment(thread.end, thread.endExact, "last seen ") : "still alive",
    },
  ];
  return (
    <Table
      {...{ analysis, rows, columns }}
      label="Threads"
      defaultSort="cpu"
      isPicked={({ index }) => threads.includes(index)}
      pick={({ index }) => toggleThread(analysis, index)}
    />
  );
}
