// The rows of the timeline.
import { useMemo, useState } from "preact/hooks";
import { Buckets } from "../analysis/activity";
import { selectedSeries } from "../analysis/selection";
import { summariseThreads, type ThreadSummary } from "../analysis/threads";
import { NO_THREAD, type Span, threadLabel } from "../data/model";
import { EVENT_TITLES, formatDuration, plural } from "../format";
import { moveFocusAmong } from "./focus";
import { useCanvas } from "./hooks";
import { Tooltip } from "./parts";
import { bucketsFor, CHART_HEIGHT, fillBars, fillInterval, LANE_HEIGHT } from "./timeline-paint";
import { paintSpans, paintThread, type Scale, xOf } from "./timeline-paint";
import type { Analysis, ViewProps } from "./use-analysis";

type LaneProps = ViewProps & { scale: Scale };

/** More than fit on any screen; the lanes outside them are not made. */
const LANES_MADE = 48;

export function toggleThread({ selection: { threads }, update }: Analysis, index: number): void {
  update({
    threads: threads.includes(index) ? threads.filter((other) => other !== index) : [...threads, index],
  });
}

export function ActivityChart({ analysis, scale }: LaneProps) {
  const { profile } = analysis.report;
  const { threads, endpoint, request, range } = analysis.selection;
  // Wall time would only show how many threads there are.
  const event =
    analysis.selection.event === "wall" && profile.events.includes("cpu") ? "cpu" : analysis.selection.event;
  const series = useMemo(
    () => selectedSeries(profile, { ...analysis.selection, event }),
    [event, threads.join(), endpoint, request],
  );
  const buckets = useMemo(() => {
    const sums = bucketsFor(scale);
    for (const each of series) sums.addSeries(each);
    return sums;
  }, [scale, series]);
  const { start, end } = range ?? scale.window;
  const mean = useMemo(() => {
    const whole = new Buckets({ start, end }, 1);
    for (const each of series) whole.addSeries(each);
    return whole.values[0] / whole.duration;
  }, [series, start, end]);
  const peak = Math.max(...buckets.values);
  const canvas = useCanvas(
    { width: scale.width, height: CHART_HEIGHT },
    (brush) => {
      brush.context.fillStyle = brush.style("activity");
      fillBars(brush, scale, buckets, peak, CHART_HEIGHT, CHART_HEIGHT - 4);
      brush.context.fillStyle = brush.style("lost");
      for (const loss of profile.losses) fillInterval(brush, scale, loss, 0, 3);
    },
    [buckets],
  );
  const level = { cpu: `${mean.toFixed(2)} cores`, wall: `${mean.toFixed(1)} threads` }[event as string];
  return (
    <div class="lane chart">
      <div class="lane-label">
        <b>{EVENT_TITLES[event]}</b>
        <span class="muted">{level ?? `${analysis.format(mean * 1e9)}/s`}</span>
      </div>
      <canvas ref={canvas} aria-label="Activity" />
    </div>
  );
}

function useSpanTooltip(scale: Scale, spans: Span[]) {
  const [hover, setHover] = useState<{ x: number; y: number; span: Span }>();
  const handlers = {
    onMouseLeave: () => setHover(undefined),
    onMouseMove: ({ clientX: x, clientY: y, offsetX }: MouseEvent) => {
      const span = spans.findLast(
        ({ start, end }) => offsetX >= xOf(scale, start) - 2 && offsetX <= xOf(scale, end) + 2,
      );
      setHover(span && { x, y, span });
    },
  };
  const tooltip = hover && (
    <Tooltip x={hover.x} y={hover.y}>
      <strong>{hover.span.name}</strong>
      <span>
        {formatDuration(hover.span.end - hover.span.start)}, at {(hover.span.start / 1e9).toFixed(3)} s
      </span>
      <span class="muted">{hover.span.detail}</span>
    </Tooltip>
  );
  return { handlers, tooltip };
}

function SpanLane({ scale, spans }: { scale: Scale; spans: Span[] }) {
  const size = { width: scale.width, height: LANE_HEIGHT };
  const canvas = useCanvas(size, (brush) => paintSpans(brush, scale, spans, 3, LANE_HEIGHT - 6), [
    scale,
    spans,
  ]);
  const { handlers, tooltip } = useSpanTooltip(scale, spans);
  const total = useMemo(() => spans.reduce((sum, { start, end }) => sum + end - start, 0), [spans]);
  return (
    <div class="lane">
      <div class="lane-label" title={plural(spans.length, "time")}>
        <bdi>{spans[0].name}</bdi>
        <span class="muted">{formatDuration(total)}</span>
      </div>
      <canvas ref={canvas} aria-label={spans[0].name} {...handlers} />
      {tooltip}
    </div>
  );
}

function ThreadLane({
  analysis,
  scale,
  summary,
  spans,
  isFirst,
}: LaneProps & { summary: ThreadSummary; spans: Span[]; isFirst: boolean }) {
  const size = { width: scale.width, height: LANE_HEIGHT };
  const canvas = useCanvas(size, (brush) => paintThread(brush, scale, summary, spans), [scale, summary]);
  const { handlers, tooltip } = useSpanTooltip(scale, spans);
  const { threads } = analysis.selection;
  const picked = threads.includes(summary.index);
  const name = threadLabel(summary.thread);
  return (
    <div class={threads.length && !picked ? "lane unpicked" : "lane"}>
      <button
        class="lane-label"
        aria-pressed={picked}
        tabIndex={isFirst ? 0 : -1}
        title={name}
        onClick={() => toggleThread(analysis, summary.index)}
      >
        <bdi>{name}</bdi>
        <span class="muted">{summary.thread.osId || ""}</span>
      </button>
      <canvas ref={canvas} {...handlers} />
      {tooltip}
    </div>
  );
}

function groupBy<Key>(spans: Span[], keyOf: (span: Span) => Key): Map<Key, Span[]> {
  const groups = new Map<Key, Span[]>();
  for (const span of spans) {
    const group = groups.get(keyOf(span));
    if (group) group.push(span);
    else groups.set(keyOf(span), [span]);
  }
  return groups;
}

export function Lanes({ analysis, scale }: LaneProps) {
  const { profile } = analysis.report;
  const summaries = useMemo(() => summariseThreads(profile, undefined), [profile]);
  const spansOfThread = useMemo(() => groupBy(profile.spans, ({ thread }) => thread), [profile]);
  const processSpans = useMemo(
    () => [...groupBy(spansOfThread.get(NO_THREAD) ?? [], ({ name }) => name).values()],
    [profile],
  );
  const [scrolledRows, setScrolledRows] = useState(0);
  const first = Math.max(0, scrolledRows - processSpans.length);
  return (
    <div
      class="lanes"
      onKeyDown={moveFocusAmong("button")}
      onScroll={({ currentTarget }) => setScrolledRows(Math.floor(currentTarget.scrollTop / LANE_HEIGHT))}
    >
      {processSpans.map((spans) => (
        <SpanLane key={spans[0].name} {...{ scale, spans }} />
      ))}
      <div style={{ height: summaries.length * LANE_HEIGHT, paddingTop: first * LANE_HEIGHT }}>
        {summaries.slice(first, first + LANES_MADE).map((summary, index) => (
          <ThreadLane
            key={summary.index}
            isFirst={index === 0}
            {...{ analysis, scale, summary }}
            spans={spansOfThread.get(summary.index) ?? []}
          />
        ))}
      </div>
    </div>
  );
}
