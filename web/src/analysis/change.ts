import type { Amount } from "./flame";

export interface Change {
  delta: number;
  status: "new" | "vanished" | "changed";
  withinNoise: boolean;
}

function variance({ weight, count }: Amount): number {
  return weight ** 2 / Math.max(1, count);
}

/** Both amounts are already normalised. */
export function compare(before: Amount, after: Amount): Change {
  const delta = after.weight - before.weight;
  const status = before.weight === 0 ? "new" : after.weight === 0 ? "vanished" : "changed";
  return { delta, status, withinNoise: Math.abs(delta) <= 3 * Math.sqrt(variance(before) + variance(after)) };
}
