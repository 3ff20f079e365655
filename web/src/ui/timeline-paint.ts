import { Buckets } from "../analysis/activity";
import type { ThreadSummary } from "../analysis/threads";
import { type Interval, RUNNABLE, RUNNING, type Span } from "../data/model";
import type { Brush } from "./hooks";

export const LANE_HEIGHT = 18;
export const CHART_HEIGHT = 40;
const BAR_WIDTH = 3;

export interface Scale {
  window: Interval;
  width: number;
}

export function xOf({ window, width }: Scale, time: number): number {
  return ((time - window.start) / (window.end - window.start)) * width;
}

export function bucketsFor({ window, width }: Scale): Buckets {
  return new Buckets(window, Math.max(1, Math.round(width / BAR_WIDTH)));
}

/** At least a pixel wide, so that a short one shows in a long recording. */
export function fillInterval(
  { context }: Brush,
  scale: Scale,
  interval: Interval,
  y: number,
  height: number,
) {
  const left = Math.max(-1, xOf(scale, interval.start));
  const right = Math.min(scale.width + 1, xOf(scale, interval.end));
  if (right >= 0 && left <= scale.width) context.fillRect(left, y, Math.max(1, right - left), height);
}

/** Bars that stand on `bottom` and reach `height` for the value `full`. */
export function fillBars(
  brush: Brush,
  scale: Scale,
  { values }: Buckets,
  full: number,
  bottom: number,
  height: number,
) {
  const step = scale.width / values.length;
  values.forEach((value, i) => {
    if (value <= 0) return;
    const bar = Math.max(1, Math.min(1, value / full) * height);
    const left = Math.round(i * step);
    brush.context.fillRect(left, bottom - bar, Math.round((i + 1) * step) - left, bar);
  });
}

/** A pixel is as strong as the share of it that spans cover, so that many short ones do not look like one. */
export function paintSpans(brush: Brush, scale: Scale, spans: Span[], y: number, height: number): void {
  brush.context.fillStyle = brush.style("span");
  const pixels = new Buckets(scale.window, Math.max(1, scale.width));
  for (const { start, end } of spans) pixels.addInterval(start, Math.max(end, start + 1));
  pixels.values.forEach((covered, x) => {
    brush.context.globalAlpha = Math.min(1, 0.2 + (0.8 * covered) / pixels.duration);
    if (covered > 0) brush.context.fillRect(x, y, 1, height);
  });
  brush.context.globalAlpha = 1;
}

export function paintThread(
  brush: Brush,
  scale: Scale,
  { thread, series }: ThreadSummary,
  spans: Span[],
): void {
  const { context, style } = brush;
  const top = 3;
  const height = LANE_HEIGHT - 2 * top;
  // Without wall samples nothing is known of its state, so only its life is drawn, as a line.
  context.fillStyle = style("waiting");
  fillInterval(brush, scale, thread, LANE_HEIGHT / 2 - 1, 2);
  if (series.wall) {
    const { time, weight } = series.wall;
    const observed = { start: time[0], end: time[time.length - 1] + weight[time.length - 1] };
    fillInterval(brush, scale, observed, top, height);
    const running = bucketsFor(scale);
    running.addState(series.wall, RUNNING);
    // The wait for a core stands on top of the time on one.
    const awake = bucketsFor(scale);
    awake.values.set(running.values);
    awake.addState(series.wall, RUNNABLE);
    context.fillStyle = style("runnable");
    fillBars(brush, scale, awake, awake.duration, top + height, height);
    context.fillStyle = style("running");
    fillBars(brush, scale, running, running.duration, top + height, height);
  }
  if (series.cpu) {
    const cpu = bucketsFor(scale);
    cpu.addSeries(series.cpu);
    context.fillStyle = style("on-cpu");
    fillBars(brush, scale, cpu, cpu.duration, top + height, height);
  }
  if (spans.length) paintSpans(brush, scale, spans, 1, 4);
}

/** Round times, at least 90 pixels apart. */
export function ticksOf({ window, width }: Scale): number[] {
  const least = ((window.end - window.start) * 90) / Math.max(90, width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const ticks = [];
  for (let i = Math.ceil(window.start / step); i * step < window.end - least / 2 && ticks.length < 100; i++)
    ticks.push(i * step);
  return ticks;
}
