// The figures of the chart.
import type { EventName } from "../data/model";
import { EVENT_TITLES, formatWeight } from "../format";
import { askJson, type Labels, type Parameters, type Points, selector } from "./api";
import { stepFor } from "./place";
import type { Period } from "./time";

export interface ChartData {
  span: Period;
  whole: Points;
  parts: NonNullable<Points["parts"]>;
}

export interface Bar {
  time: number;
  /** For each second. */
  rate: number;
  /** One for each part, and then what is left of the whole. */
  parts: number[];
  profiles: number;
  lost: number;
}

export interface Measure {
  event: EventName;
  title: string;
  format: (rate: number) => string;
}

export async function askChart(
  service: string,
  labels: Labels,
  span: Period,
  split: { by: string; event: string },
  signal: AbortSignal,
): Promise<ChartData> {
  const more: Parameters = [["step", stepFor(span)], ["place", "spread"], ...Object.entries(split)];
  const whole = await askJson<Points>("chart", [...selector(service, labels, span), ...more], { signal });
  return { span, whole, parts: whole.parts ?? [] };
}

export function short(value: number): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

/** The viewer's event if there is any of it, else the first that there is. */
export function measureOf({ points, unit }: Points, wanted: string): Measure {
  const events = (Object.keys(EVENT_TITLES) as EventName[]).filter((event) =>
    points.some((point) => point[event]),
  );
  const event = events.find((each) => each === wanted) ?? events.at(0) ?? "cpu";
  const format = (rate: number) => {
    if (event === "alloc") return `${formatWeight(rate, "bytes")}/s`;
    if (event === "exception" || unit === "count") return `${short(rate)}/s`;
    const amount = short(rate / 1e9);
    return `${amount} ${event === "cpu" ? "core" : "thread"}${amount === "1" ? "" : "s"}`;
  };
  return { event, title: EVENT_TITLES[event], format };
}

export function barsOf({ whole, parts }: ChartData, event: EventName): Bar[] {
  const byTime = parts.map(({ points }) => new Map(points.map((point) => [point.time, point.weight])));
  return whole.points.map(({ time, profiles, lost, [event]: weight }) => {
    const weights = byTime.map((part) => part.get(time) ?? 0);
    const rest = Math.max(0, weight - weights.reduce((sum, each) => sum + each, 0));
    return {
      time,
      profiles,
      lost,
      rate: weight / whole.step,
      parts: [...weights, rest].map((each) => each / whole.step),
    };
  });
}

/** A round figure that is at least the highest bar. */
export function ceilingOf(bars: Bar[], event: EventName): number {
  const highest = Math.max(Number.MIN_VALUE, ...bars.map(({ rate }) => rate));
  if (highest === Number.MIN_VALUE) return event === "alloc" || event === "exception" ? 1 : 1e9;
  if (event === "alloc") return 2 ** Math.ceil(Math.log2(highest));
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((factor) => factor * power >= highest) ?? 10);
}
