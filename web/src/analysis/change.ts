// src/analysis/diff.cpp chooses the scale and each method's limit of noise. This applies them, as
// src/analysis/noise.cpp does, to what the filters leave. The page tests hold the two to the same results.
import type { Scale } from "../data/model";
import type { Amount } from "./flame";

export type Part = "self" | "total";

export interface Change {
  before: number;
  delta: number;
  status: "new" | "vanished" | "changed";
  withinNoise: boolean;
}

function samplesOf({ weight, count }: Amount): number {
  return weight === 0 ? 0 : Math.max(1, count);
}

function surprise(before: Amount, after: Amount, factor: number, sampleRatio: number): number {
  const [earlier, later] = [samplesOf(before), samplesOf(after)];
  const odds = factor * (earlier && later ? before.weight / earlier / (after.weight / later) : sampleRatio);
  const term = (seen: number, share: number) => seen && seen * Math.log(seen / ((earlier + later) * share));
  return 2 * (term(earlier, 1 / (1 + odds)) + term(later, odds / (1 + odds)));
}

/** The weight of `before` has already been multiplied by the scale's factor. */
export function compare(before: Amount, after: Amount, scale: Scale, part: Part, method: number): Change {
  const limit = scale.limits[part][method] ?? scale.overallLimit;
  const explains = (drift: number) =>
    Math.abs(after.weight - before.weight * drift) <= scale.leastChange * before.weight * drift ||
    surprise(before, after, drift, scale.sampleRatio * scale.factor) <= limit;
  const delta = after.weight - before.weight;
  return {
    before: before.weight,
    // Scaling leaves crumbs where nothing changed.
    delta: Math.abs(delta) < 1e-9 * after.weight ? 0 : delta,
    status: before.weight === 0 ? "new" : after.weight === 0 ? "vanished" : "changed",
    withinNoise: explains(1) || explains(scale.driftedFactor / scale.factor),
  };
}
