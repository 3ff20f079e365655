// What the runtime did beside running the program: its collections, and what it compiled and loaded.
import { useMemo } from "preact/hooks";
import { type Interval, NO_THREAD, type Span } from "../data/model";
import { formatDuration, formatWeight } from "../format";
import { type Column, figureColumn, Table, textColumn } from "./Table";
import type { Analysis, ViewProps } from "./use-analysis";

export const isCollection = ({ name, thread }: Span) => name === "GC" && thread === NO_THREAD;
export const isStartupStep = ({ attributes }: Span) => attributes?.activity !== undefined;

const ACTIVITY_TITLES: Record<string, string> = { jit: "JIT", assembly: "Assembly", type: "Type" };

const attribute = (span: Span, key: string) => span.attributes?.[key] ?? "";

const figure = figureColumn<Span>;
const text = textColumn<Span>;

function bytes(id: string, title: string): Column<Span> {
  const value = (span: Span) => Number(attribute(span, id));
  return figure(id, title, value, (size) => (size ? formatWeight(size, "bytes") : "–"));
}

// Negated, because figures sort largest first.
const AT = figure(
  "at",
  "At",
  ({ start }) => -start,
  (time) => `${(Math.abs(time) / 1e9).toFixed(3)} s`,
);
const TIME = figure(
  "time",
  "Time",
  ({ start, end }) => end - start,
  (time) => (time ? formatDuration(time) : "–"),
);

/** Picking a row magnifies the timeline around it. */
function SpanTable(props: {
  analysis: Analysis;
  label: string;
  keep: (span: Span) => boolean;
  columns: Column<Span>[];
  defaultSort: string;
}) {
  const { report, selection, state, update } = props.analysis;
  const { range, threads } = selection;
  const rows = useMemo(
    () =>
      report.profile.spans
        .filter(props.keep)
        .filter(({ start, end }) => !range || (end >= range.start && start <= range.end))
        .filter(({ thread }) => thread === NO_THREAD || !threads.length || threads.includes(thread)),
    [report, selection],
  );
  const around = ({ start, end }: Span): Interval => {
    const margin = Math.max(1e6, end - start);
    return { start: Math.max(0, start - margin), end: end + margin };
  };
  return (
    <Table
      {...props}
      rows={rows}
      isPicked={(span) => state.window?.start === around(span).start && state.window.end === around(span).end}
      pick={(span) => update({ window: around(span) })}
    />
  );
}

export function CollectionTable({ analysis }: ViewProps) {
  const { spans } = analysis.report.profile;
  const paused = useMemo(() => {
    const byNumber = new Map<string, number>();
    for (const span of spans.filter(({ name }) => name === "GC pause")) {
      const number = attribute(span, "number");
      byNumber.set(number, (byNumber.get(number) ?? 0) + span.end - span.start);
    }
    return byNumber;
  }, [spans]);
  const columns = [
    text("reason", "Reason", "name", (span) => attribute(span, "reason")),
    text("kind", "Kind", "text", (span) => attribute(span, "kind")),
    figure("generation", "Generation", (span) => Number(attribute(span, "generation")), String),
    AT,
    figure("paused", "Paused", (span) => paused.get(attribute(span, "number")) ?? 0, formatDuration),
    bytes("heap_bytes", "Heap after"),
    bytes("promoted_bytes", "Promoted"),
  ];
  return (
    <SpanTable {...{ analysis, columns }} label="Collections" keep={isCollection} defaultSort="paused" />
  );
}

export function StartupTable({ analysis }: ViewProps) {
  const columns = [
    text("name", "Name", "name", ({ name }) => name),
    text("what", "What", "text", (span) =>
      [ACTIVITY_TITLES[attribute(span, "activity")], attribute(span, "tier")].filter(Boolean).join(", "),
    ),
    AT,
    TIME,
    bytes("code_bytes", "Code"),
  ];
  return <SpanTable {...{ analysis, columns }} label="JIT and loads" keep={isStartupStep} defaultSort="at" />;
}
