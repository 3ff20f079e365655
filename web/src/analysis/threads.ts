import { NO_THREAD, RUNNABLE, RUNNING, WAITING } from "../data/model";
import type { EventName, Interval, Profile, Series, Thread } from "../data/model";
import { weightWithin } from "./selection";

export interface ThreadSummary {
  index: number;
  thread: Thread;
  series: Partial<Record<EventName, Series>>;
  cpu: number;
  running: number;
  runnable: number;
  waiting: number;
}

export function waitsForCores({ series }: Profile): boolean {
  return series.some(({ event, state }) => event === "wall" && state.includes(RUNNABLE));
}

/** A trace of calls does not tell running from waiting. */
export function knowsStates({ series }: Profile): boolean {
  return series.some(({ state }) => state.some(Boolean));
}

/** Busiest first. */
export function summariseThreads(profile: Profile, range: Interval | undefined): ThreadSummary[] {
  const summaries = profile.threads.map((thread, index): ThreadSummary => ({
    index,
    thread,
    series: {},
    cpu: 0,
    running: 0,
    runnable: 0,
    waiting: 0,
  }));
  for (const series of profile.series) {
    if (series.thread === NO_THREAD) continue;
    const summary = summaries[series.thread];
    summary.series[series.event] = series;
    if (series.event !== "cpu" && series.event !== "wall") continue;
    for (let i = 0; i < series.time.length; i++) {
      const weight = Math.max(0, weightWithin(series, i, range));
      if (series.event === "cpu") summary.cpu += weight;
      else if (series.state[i] === RUNNING) summary.running += weight;
      else if (series.state[i] === RUNNABLE) summary.runnable += weight;
      else if (series.state[i] === WAITING) summary.waiting += weight;
    }
  }
  return summaries.sort((a, b) => b.cpu - a.cpu || b.running - a.running || b.runnable - a.runnable);
}
