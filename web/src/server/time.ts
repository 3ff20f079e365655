// Times on this page are whole Unix seconds, and are shown in the reader's zone.

export interface Period {
  from: number;
  to: number;
}

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86_400;

const ROUND_LENGTHS = [1, 2, 5, 10, 20, 30]
  .concat([1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE))
  .concat([1, 2, 3, 6, 12].map((hours) => hours * HOUR))
  .concat([1, 2, 7, 14].map((days) => days * DAY));

export function now(): number {
  return Math.ceil(Date.now() / 1000);
}

export function roundLength(atLeast: number): number {
  return ROUND_LENGTHS.find((length) => length >= atLeast) ?? Math.ceil(atLeast / DAY) * DAY;
}

/** As a datetime-local field has it: 2026-03-01T14:05:00. */
export function localText(time: number): string {
  const offset = new Date(time * 1000).getTimezoneOffset() * MINUTE;
  return new Date((time - offset) * 1000).toISOString().slice(0, 19);
}

function dayText(time: number): string {
  return new Date(time * 1000).toLocaleDateString("en-US", { month: "short", day: "numeric" });
}

export function momentText(time: number): string {
  return `${dayText(time)}, ${localText(time).slice(11)}`;
}

export function periodText({ from, to }: Period): string {
  return `${momentText(from)} – ${dayText(from) === dayText(to) ? localText(to).slice(11) : momentText(to)}`;
}

export function ageText(time: number): string {
  const age = now() - time;
  if (age < MINUTE) return "now";
  if (age < HOUR) return `${Math.floor(age / MINUTE)} min ago`;
  return age < 2 * DAY ? `${Math.floor(age / HOUR)} h ago` : `${Math.floor(age / DAY)} days ago`;
}

/** Round local times, about `most` of them. */
export function ticksOf({ from, to }: Period, most: number): { time: number; text: string }[] {
  const step = roundLength((to - from) / Math.max(1, most));
  const offset = new Date(from * 1000).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time < to; time += step) {
    const clock = localText(time).slice(11, step < MINUTE ? 19 : 16);
    ticks.push({ time, text: step >= DAY || clock === "00:00" ? dayText(time) : clock });
  }
  return ticks;
}
