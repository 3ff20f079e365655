import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { knowsStates, waitsForCores } from "../analysis/threads";
import type { Interval } from "../data/model";
import { plural } from "../format";
import { CallChart } from "./CallChart";
import { useSize } from "./hooks";
import { ActivityChart, Lanes } from "./Lanes";
import { Legend } from "./parts";
import { ticksOf, xOf } from "./timeline-paint";
import type { ViewProps } from "./use-analysis";

const SHORTEST_DRAG = 4;

function seconds(ns: number): string {
  return String(Math.round(ns / 1e3) / 1e6);
}

/** The way to choose a range from the keyboard, or exactly. */
function RangeFields({ analysis: { report, selection, update } }: ViewProps) {
  const { duration } = report.profile;
  const shown = selection.range
    ? { start: seconds(selection.range.start), end: seconds(selection.range.end) }
    : { start: "0", end: (duration / 1e9).toFixed(2) };
  // What is typed stays until the two make a range: a later one passes through a start that is after its end.
  const [typed, setTyped] = useState(shown);
  useLayoutEffect(() => setTyped(shown), [shown.start, shown.end]);
  const [start, end] = [typed.start, typed.end].map((text) =>
    Math.round(parseFloat(text.replace(",", ".")) * 1e9),
  );
  const isValid = start >= 0 && start < Math.min(end, duration);
  const field = (edge: keyof Interval, label: string) => (
    <input
      aria-label={label}
      aria-invalid={!isValid}
      inputMode="decimal"
      value={typed[edge]}
      onInput={({ currentTarget }) => setTyped({ ...typed, [edge]: currentTarget.value })}
      onChange={() => isValid && update({ range: { start, end: Math.min(end, duration) } })}
    />
  );
  return (
    <span class="range-fields">
      {field("start", "From second")} to {field("end", "To second")} s
    </span>
  );
}

function Controls({ analysis }: ViewProps) {
  const { report, state, update, selection } = analysis;
  const { events, spans, losses, threads } = report.profile;
  const hasRunnable = useMemo(() => waitsForCores(report.profile), [report]);
  const hasStates = useMemo(() => knowsStates(report.profile), [report]);
  const legend: [string, string, boolean][] = [
    ["on-cpu", "On CPU", events.includes("cpu")],
    ["running", "Running", events.includes("wall") && hasStates],
    ["runnable", "Waiting for a core", hasRunnable],
    ["waiting", hasStates ? "Waiting" : "Running or waiting", events.includes("wall")],
    [
      "span",
      spans.every(({ name }) => name === spans[0].name)
        ? (spans.at(0)?.name ?? "")
        : spans.some(({ attributes }) => attributes)
          ? "GC, JIT or load"
          : "Span",
      spans.length > 0,
    ],
    ["lost", "Lost samples", losses.length > 0],
  ];
  return (
    <div class="caption">
      <button
        class="disclosure"
        aria-expanded={!state.hideLanes}
        onClick={() => update({ hideLanes: !state.hideLanes })}
      >
        {plural(threads.length, "thread")}
      </button>
      <RangeFields analysis={analysis} />
      {selection.range && (
        <>
          <button class="small active" onClick={() => update({ range: undefined })}>
            Clear range
          </button>
          <button class="small" onClick={() => update({ window: selection.range })}>
            Magnify
          </button>
        </>
      )}
      {state.window && (
        <button class="small" onClick={() => update({ window: undefined })}>
          Whole recording
        </button>
      )}
      {selection.threads.length > 0 && (
        <button class="small active" onClick={() => update({ threads: [] })}>
          Clear {plural(selection.threads.length, "picked thread")}
        </button>
      )}
      {!selection.range && !selection.threads.length && (
        <span class="muted hint">Drag a range or pick threads to filter every view</span>
      )}
      <Legend titles={legend.filter(([, , shown]) => shown).map(([name, title]) => [name, title])} />
    </div>
  );
}

export function Timeline({ analysis }: ViewProps) {
  const { report, state, update, selection } = analysis;
  const track = useRef<HTMLDivElement>(null);
  const { width } = useSize(track);
  const scale = useMemo(
    () => ({ width, window: state.window ?? { start: 0, end: report.profile.duration } }),
    [width, state.window],
  );
  const [dragged, setDragged] = useState<Interval>();

  const startDrag = (down: PointerEvent) => {
    const { target } = down;
    if (!(target instanceof HTMLCanvasElement) || down.button !== 0) return;
    const { left } = target.getBoundingClientRect();
    const { start, end } = scale.window;
    // About a pixel's worth of time, as a round number, which keeps the URL short.
    const grain = 10 ** Math.max(3, Math.floor(Math.log10((end - start) / width)));
    const timeAt = (x: number) =>
      Math.round((start + Math.max(0, Math.min(1, (x - left) / width)) * (end - start)) / grain) * grain;
    const rangeTo = ({ clientX }: PointerEvent) => {
      const [from, to] = [timeAt(down.clientX), timeAt(clientX)].sort((a, b) => a - b);
      return Math.abs(clientX - down.clientX) < SHORTEST_DRAG || from === to
        ? undefined
        : { start: from, end: to };
    };
    target.setPointerCapture(down.pointerId);
    target.onpointermove = (move) => setDragged(rangeTo(move));
    target.onpointerup = (up) => update({ range: rangeTo(up) });
    target.onlostpointercapture = () => {
      target.onpointermove = target.onpointerup = null;
      setDragged(undefined);
    };
  };

  const range = dragged ?? selection.range;
  const clamped = (time: number) => Math.max(0, Math.min(width, xOf(scale, time)));
  return (
    <section class="card timeline" aria-label="Timeline">
      <Controls analysis={analysis} />
      <div class="tracks" onPointerDown={startDrag}>
        <ActivityChart {...{ analysis, scale }} />
        {!state.hideLanes && <Lanes {...{ analysis, scale }} />}
        {!state.hideLanes && report.profile.engine.startsWith("trace") && (
          <CallChart {...{ analysis, scale }} />
        )}
        <div class="overlay" ref={track}>
          {ticksOf(scale).map((time) => (
            <span class="tick" key={time} style={{ left: xOf(scale, time) }}>
              {seconds(time)} s
            </span>
          ))}
          {range && (
            <div class="range" style={{ left: clamped(range.start), right: width - clamped(range.end) }} />
          )}
        </div>
      </div>
    </section>
  );
}
