// The noise test of src/analysis/diff.cpp. The page tests hold the two to the same results.
import type { Amount } from "./flame";

const DEVIATIONS = 3;

export interface Change {
  before: number;
  delta: number;
  status: "new" | "vanished" | "changed";
  withinNoise: boolean;
}

function variance({ weight, count }: Amount): number {
  return weight ** 2 / Math.max(1, count);
}

/** The weight of `before` has already been multiplied by `factor`. */
export function compare(before: Amount, after: Amount, factor: number): Change {
  const delta = after.weight - before.weight;
  const widening = Math.max(1, before.count === 0 ? factor : after.count === 0 ? 1 / factor : 1);
  return {
    before: before.weight,
    // Scaling leaves crumbs where nothing changed.
    delta: Math.abs(delta) < 1e-9 * after.weight ? 0 : delta,
    status: before.weight === 0 ? "new" : after.weight === 0 ? "vanished" : "changed",
    withinNoise: Math.abs(delta) <= DEVIATIONS * Math.sqrt(widening * (variance(before) + variance(after))),
  };
}
