// Fills in what a place leaves open, and gives the request for it.
import { type Labels, type Parameters, type Process, selector } from "./api";
import type { Place } from "./place";
import { HOUR, type Period } from "./time";

export interface Question {
  route: "profile" | "diff";
  parameters: Parameters;
  /** The one side, or the later of the two. */
  side: Parameters;
  range: Period;
  baseRange?: Period;
  before?: string;
  after?: string;
}

export function filtersOf({ labels, process }: Place): Labels {
  return { ...labels, ...process };
}

/** A label can be called "constructor". */
export function labelOf({ labels }: Process, name: string): string {
  return Object.hasOwn(labels, name) ? labels[name] : "";
}

/** Its labels, and as absent those that another process has beside them. */
export function onlyLabelsOf(labels: Labels, all: Process[]): Labels {
  const others = all
    .filter((process) => matches(process, labels))
    .flatMap((process) => Object.keys(process.labels));
  return { ...Object.fromEntries(others.map((name) => [name, ""])), ...labels };
}

/** Replicas differ in the end of their names. */
export function shortened(name: string): string {
  return name.length > 26 ? `${name.slice(0, 12)}…${name.slice(-13)}` : name;
}

export function matches(process: Process, filters: Labels): boolean {
  return Object.entries(filters).every(([name, value]) => labelOf(process, name) === value);
}

/** In the order in which they first appeared, which for versions is better than any order of their names. */
export function valuesOf(processes: Process[], name: string): string[] {
  const oldestFirst = [...processes].sort((a, b) => a.first - b.first);
  return [...new Set(oldestFirst.map((process) => labelOf(process, name)))].filter(Boolean);
}

/** From the start of their first profile to just after that of their last. */
export function extentOf(processes: Process[]): Period {
  return {
    from: Math.min(...processes.map(({ first }) => first)),
    to: Math.max(...processes.map(({ last }) => last)) + 1,
  };
}

/** Beside times, the server leaves out numbers that have no unit. */
export function shownOf({ side, range }: Question, processes: Process[]): Parameters {
  const inRange = processes.filter(({ first, last }) => first < range.to && last >= range.from);
  const counts = inRange.filter((process) => labelOf(process, "unit") === "count").length;
  return counts > 0 && counts < inRange.length ? [...side, ["label", "unit="]] : side;
}

function compareRanges(place: Place, span: Period, processes: Process[]): Question {
  // The halves of what there is, which may be a small part of the span.
  const extent = processes.length ? extentOf(processes) : span;
  const middle = Math.ceil((Math.max(span.from, extent.from) + Math.min(span.to, extent.to) - 1) / 2);
  const range = place.range ?? { from: Math.min(span.to - 1, Math.max(span.from, middle)), to: span.to };
  const from = Math.max(0, 2 * range.from - range.to);
  const baseRange = place.baseRange ?? {
    from: !place.range ? span.from : span.from < range.from ? Math.max(span.from, from) : from,
    to: range.from,
  };
  const side = selector(place.service, filtersOf(place), range);
  const parameters: Parameters = [...side, ["base_from", baseRange.from], ["base_to", baseRange.to]];
  return { route: "diff", parameters, side, range, baseRange };
}

/** Nothing if there are no two versions to compare. For versions, `processes` are those of all time. */
export function questionOf(place: Place, span: Period, processes: Process[]): Question | undefined {
  if (place.compare === "ranges") return compareRanges(place, span, processes);
  const range = place.range ?? span;
  if (!place.compare) {
    const side = selector(place.service, filtersOf(place), range);
    const parameters: Parameters = [...side];
    if (place.trace) parameters.push(["trace_id", place.trace]);
    else if (place.threads) parameters.push(["detail", "timeline"]);
    return { route: "profile", parameters, side, range };
  }
  const values = valuesOf(processes, place.by);
  const after = place.after || values.findLast((value) => value !== place.before);
  const before = place.before || values.findLast((value) => value !== after);
  if (!before || !after) return undefined;
  // A version that has no profile in the range is taken by its last hour.
  const [earlier, later] = [before, after].map((value) => {
    const own = processes.filter((process) => labelOf(process, place.by) === value);
    const { from, to } = extentOf(own);
    return !own.length || (from < range.to && to > range.from)
      ? range
      : { from: Math.max(from, to - HOUR), to };
  });
  const side = selector(place.service, { ...place.labels, [place.by]: after }, later);
  return {
    route: "diff",
    parameters: [
      ...side,
      ["base_label", `${place.by}=${before}`],
      ["base_from", earlier.from],
      ["base_to", earlier.to],
    ],
    side,
    range,
    before,
    after,
  };
}
