// Which profiles the page shows. It lives in the URL's query, and the viewer's own state in the fragment.
import { useEffect, useState } from "preact/hooks";
import { labelParameters, type Labels, type Parameters, queryOf, type Service } from "./api";
import { HOUR, MINUTE, type Period, roundLength } from "./time";

export type Comparison = "" | "ranges" | "versions";

export interface Place {
  service: string;
  /** What the chart spans: fixed times, the seconds before now, or by default the latest profiles. */
  span: Period | number | undefined;
  /** The part of the chart that is merged; by default all of it. */
  range: Period | undefined;
  labels: Labels;
  /** All labels of the chosen process. */
  process: Labels;
  compare: Comparison;
  baseRange: Period | undefined;
  /** The label that colours the chart, or "endpoint", and whose values `before` and `after` are. */
  by: string;
  before: string;
  after: string;
  /** Asks for threads even in a long range. */
  threads: boolean;
  /** Only the samples of this trace are shown. Without a service, it is looked for in all. */
  trace: string;
}

export type Go = (change: Partial<Place>, history?: "push" | "replace") => void;

// The year 9999: a later time has no text.
const LAST_TIME = 253_402_000_000;
const SHORTEST_STEP = 10;
const MOST_BARS = 240;

export function validPeriod(from: number, to: number): Period | undefined {
  return Number.isInteger(from) && Number.isInteger(to) && from >= 0 && from < to && to < LAST_TIME
    ? { from, to }
    : undefined;
}

export function parsePlace(query: string): Place {
  const fields = new URLSearchParams(query);
  const text = (name: string) => fields.get(name) ?? "";
  const period = (name: string) => {
    const [from, to] = text(name).split("-").map(Number);
    return validPeriod(from, to);
  };
  const labels = (name: string): Labels =>
    Object.fromEntries(
      fields
        .getAll(name)
        .filter((pair) => pair.indexOf("=") > 0)
        .map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]),
    );
  return {
    service: text("service"),
    span: period("span") ?? (/^[1-9]\d{0,7}$/.test(text("last")) ? Number(text("last")) : undefined),
    range: period("range"),
    labels: labels("label"),
    process: labels("process"),
    compare: (["ranges", "versions"] as const).find((each) => each === text("compare")) ?? "",
    baseRange: period("base"),
    by: text("by") || "version",
    before: text("before"),
    after: text("after"),
    threads: text("threads") === "1",
    trace: text("trace_id"),
  };
}

export function linkTo(place: Place): string {
  const period = (each: Period | undefined) => (each ? `${each.from}-${each.to}` : "");
  const fields: Parameters = [
    ["service", place.service],
    typeof place.span === "number" ? ["last", place.span] : ["span", period(place.span)],
    ["range", period(place.range)],
    ...labelParameters("label", place.labels),
    ...labelParameters("process", place.process),
    ["compare", place.compare],
    ["base", period(place.baseRange)],
    ["by", place.by === "version" ? "" : place.by],
    ["before", place.before],
    ["after", place.after],
    ["threads", place.threads ? 1 : ""],
    ["trace_id", place.trace],
  ];
  return `?${queryOf(fields.filter(([, value]) => value))}`;
}

export function usePlace(): [Place, Go] {
  const [query, setQuery] = useState(location.search);
  useEffect(() => {
    const restore = () => setQuery(location.search);
    addEventListener("popstate", restore);
    return () => removeEventListener("popstate", restore);
  }, []);
  const go: Go = (change, mode = "push") => {
    const link = linkTo({ ...parsePlace(location.search), ...change }) + location.hash;
    if (mode === "push") history.pushState(null, "", link);
    else history.replaceState(null, "", link);
    setQuery(location.search);
  };
  return [parsePlace(query), go];
}

/** A profile lasts 10 s as a rule and counts where it starts, so a shorter step would only show gaps. */
export function stepFor({ from, to }: Period): number {
  return roundLength(Math.max(SHORTEST_STEP, (to - from) / MOST_BARS));
}

/** A span of whole bars that holds the period, and at least a minute. */
export function spanAround({ from, to }: Period): Period {
  const step = stepFor({ from, to });
  const end = Math.ceil(to / step) * step;
  return { from: Math.max(0, Math.min(end - MINUTE, Math.floor(from / step) * step)), to: end };
}

export function spanOf({ span }: Place, { first, last }: Service, now: number): Period {
  if (typeof span === "object") return span;
  return spanAround(
    span ? { from: now - span, to: now } : { from: Math.max(first, last - HOUR), to: last + 1 },
  );
}
