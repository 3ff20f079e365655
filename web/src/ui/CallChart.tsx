// The calls of one thread over time, each below its caller. Only a trace has them.
import { useMemo, useState } from "preact/hooks";
import { NO_THREAD, type Span, threadLabel } from "../data/model";
import { formatDuration, plural } from "../format";
import { type Brush, useCanvas } from "./hooks";
import { Tooltip } from "./parts";
import { LANE_HEIGHT, type Scale, xOf } from "./timeline-paint";
import type { ViewProps } from "./use-analysis";

const MOST_ROWS = 100;
const NARROWEST_LABEL = 30;

function rowsOf(spans: Span[]): Span[][] {
  const rows: Span[][] = [];
  const open: Span[] = [];
  for (const span of [...spans].sort((a, b) => a.start - b.start || b.end - a.end)) {
    while (open.length > 0 && open[open.length - 1].end < Math.max(span.end, span.start + 1)) open.pop();
    if (open.length < MOST_ROWS) (rows[open.length] ??= []).push(span);
    open.push(span);
  }
  return rows;
}

function paintCalls({ context, style }: Brush, scale: Scale, rows: Span[][]): void {
  const [box, text] = [style("application"), style("box-text")];
  context.font = `11px ${style("sans")}`;
  context.textBaseline = "middle";
  rows.forEach((row, depth) => {
    const y = depth * LANE_HEIGHT;
    let paintedTo = 0;
    for (const span of row) {
      const left = Math.max(0, Math.round(xOf(scale, span.start)));
      const right = Math.min(scale.width, Math.ceil(xOf(scale, span.end)));
      if (right <= paintedTo || left >= scale.width) continue;
      paintedTo = right;
      const width = right - left;
      context.fillStyle = box;
      context.fillRect(left, y, width > 3 ? width - 2 : Math.max(1, width), LANE_HEIGHT - 1);
      if (width < NARROWEST_LABEL) continue;
      context.save();
      context.beginPath();
      context.rect(left, y, width - 5, LANE_HEIGHT);
      context.clip();
      context.fillStyle = text;
      context.fillText(span.name, left + 3, y + LANE_HEIGHT / 2);
      context.restore();
    }
  });
}

export function CallChart({ analysis, scale }: ViewProps & { scale: Scale }) {
  const { profile } = analysis.report;
  const calls = useMemo(() => profile.spans.filter((span) => !span.attributes), [profile]);
  const thread = analysis.selection.threads.at(-1) ?? calls.at(0)?.thread ?? NO_THREAD;
  const spans = useMemo(() => calls.filter((span) => span.thread === thread), [calls, thread]);
  const rows = useMemo(() => rowsOf(spans), [spans]);
  const size = { width: scale.width, height: Math.max(2, rows.length) * LANE_HEIGHT };
  const canvas = useCanvas(size, (brush) => paintCalls(brush, scale, rows), [scale, rows]);
  const [hover, setHover] = useState<{ x: number; y: number; span: Span }>();
  const point = ({ clientX: x, clientY: y, offsetX, offsetY }: MouseEvent) => {
    const span = rows
      .at(Math.max(0, Math.floor(offsetY / LANE_HEIGHT)))
      ?.find(({ start, end }) => offsetX >= xOf(scale, start) - 1 && offsetX <= xOf(scale, end) + 1);
    setHover(span && { x, y, span });
  };
  if (thread === NO_THREAD) return null;
  return (
    <div class="calls">
      <div class="lane-label" title={`${plural(spans.length, "span")}; pick a thread to see its calls`}>
        <bdi>Calls of {profile.threads[thread].osId || threadLabel(profile.threads[thread])}</bdi>
      </div>
      <canvas ref={canvas} aria-label="Calls" onMouseMove={point} onMouseLeave={() => setHover(undefined)} />
      {hover && (
        <Tooltip x={hover.x} y={hover.y}>
          <strong>{hover.span.name}</strong>
          <span>{formatDuration(hover.span.end - hover.span.start)}</span>
          <span class="muted">{hover.span.detail}</span>
        </Tooltip>
      )}
    </div>
  );
}
