import { type Profile, RUNNABLE, WAITING } from "../data/model";
import { selectedSeries, type Selection, weightWithin } from "./selection";

export interface EndpointSummary {
  name: string;
  cpu: number;
  wall: number;
  runnable: number;
  waiting: number;
}

/** The name of the row with all that is outside requests is empty. Within the chosen range and threads, whichever event and endpoint are chosen. */
export function summariseEndpoints(profile: Profile, { range, threads }: Selection): EndpointSummary[] {
  const rows = new Map<string, EndpointSummary>();
  for (const event of ["cpu", "wall"] as const) {
    for (const series of selectedSeries(profile, { event, range, threads })) {
      series.endpoint.forEach((index, i) => {
        const name = profile.endpoints[index];
        const weight = weightWithin(series, i, range);
        if (weight < 0) return;
        const row = rows.get(name) ?? { name, cpu: 0, wall: 0, runnable: 0, waiting: 0 };
        rows.set(name, row);
        row[event] += weight;
        if (event === "wall" && series.state[i] === RUNNABLE) row.runnable += weight;
        if (event === "wall" && series.state[i] === WAITING) row.waiting += weight;
      });
    }
  }
  return [...rows.values()];
}
