// Fills in what a place leaves open, and gives the request for it.
import { type Labels, type Parameters, type Process, selector } from "./api";
import { type Place, stepFor } from "./place";
import type { Period } from "./time";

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

export function matches(process: Process, filters: Labels): boolean {
  return Object.entries(filters).every(([name, value]) => labelOf(process, name) === value);
}

/** In the order in which they first appeared, which for versions is better than any order of their names. */
export function valuesOf(processes: Process[], name: string): string[] {
  const oldestFirst = [...processes].sort((a, b) => a.first - b.first);
  return [...new Set(oldestFirst.map((process) => labelOf(process, name)))].filter(Boolean);
}

function compareRanges(place: Place, span: Period): Question {
  const step = stepFor(span);
  const middle = Math.round((span.from + span.to) / 2 / step) * step;
  const range = place.range ?? { from: Math.min(span.to - 1, Math.max(span.from, middle)), to: span.to };
  const from = Math.max(0, 2 * range.from - range.to);
  const baseRange = place.baseRange ?? {
    from: span.from < range.from ? Math.max(span.from, from) : from,
    to: range.from,
  };
  const side = selector(place.service, filtersOf(place), range);
  const parameters: Parameters = [...side, ["base_from", baseRange.from], ["base_to", baseRange.to]];
  return { route: "diff", parameters, side, range, baseRange };
}

/** Nothing if there are no two versions to compare. */
export function questionOf(place: Place, span: Period, values: string[]): Question | undefined {
  if (place.compare === "ranges") return compareRanges(place, span);
  const range = place.range ?? span;
  if (!place.compare) {
    const side = selector(place.service, filtersOf(place), range);
    return {
      route: "profile",
      parameters: place.threads ? [...side, ["detail", "timeline"]] : side,
      side,
      range,
    };
  }
  const after = place.after || values.findLast((value) => value !== place.before);
  const before = place.before || values.findLast((value) => value !== after);
  if (!before || !after) return undefined;
  const side = selector(place.service, { ...filtersOf(place), [place.by]: after }, range);
  return {
    route: "diff",
    parameters: [...side, ["base_label", `${place.by}=${before}`]],
    side,
    range,
    before,
    after,
  };
}
