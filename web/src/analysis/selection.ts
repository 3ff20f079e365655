// Which samples count, and what they add up to for each stack.
import {
  type EventName,
  type Interval,
  type Profile,
  SEEKS_WORK,
  type Series,
  type Stacks,
} from "../data/model";

export interface Selection {
  event: EventName;
  range: Interval | undefined;
  /** Indexes of threads; none means all. */
  threads: readonly number[];
  /** Its name; none means all. */
  endpoint?: string;
  /** Its span id; none means all. */
  request?: string;
}

export interface Amounts {
  weight: Float64Array;
  count: Float64Array;
}

/** The samples whose value in `column` has a 1 in `isChosen`. */
function only(series: Series, column: ArrayLike<number>, isChosen: Uint8Array): Series {
  // One empty sample stays for each stretch of others. It ends a thread's stay in a stack.
  const kept: number[] = [];
  for (let i = 0; i < column.length; i++)
    if (isChosen[column[i]] || (i > 0 && isChosen[column[i - 1]])) kept.push(i);
  const pick = <Values extends Float64Array | Uint32Array | Int32Array | Uint8Array>(
    values: Values,
    empties = false,
  ) => {
    const picked = values.slice(0, kept.length) as Values;
    for (let at = 0; at < picked.length; at++)
      picked[at] = empties && !isChosen[column[kept[at]]] ? 0 : values[kept[at]];
    return picked;
  };
  return {
    ...series,
    time: pick(series.time),
    weight: pick(series.weight, true),
    stack: pick(series.stack, true),
    count: pick(series.count, true),
    state: pick(series.state),
    endpoint: pick(series.endpoint),
    request: pick(series.request),
  };
}

export function selectedSeries(profile: Profile, { event, threads, endpoint, request }: Selection): Series[] {
  const picked = new Set(threads);
  const all = profile.series.filter(
    (each) => each.event === event && (!picked.size || picked.has(each.thread)),
  );
  const number = profile.requests.findIndex(({ spanId }) => spanId === request) + 1;
  if (number) {
    const isChosen = new Uint8Array(profile.requests.length + 1).fill(1, number, number + 1);
    return all.map((each) => only(each, each.request, isChosen));
  }
  if (!endpoint) return all;
  const isChosen = Uint8Array.from(profile.endpoints, (name) => Number(name === endpoint));
  return all.map((each) => only(each, each.endpoint, isChosen));
}

/** The part of sample `i`'s weight inside the range, or -1 if the sample is outside. */
export function weightWithin(series: Series, i: number, range: Interval | undefined): number {
  const weight = series.weight[i];
  if (!range) return weight;
  const time = series.time[i];
  if (series.event !== "wall" || weight === 0) return time >= range.start && time < range.end ? weight : -1;
  const overlap = Math.min(time + weight, range.end) - Math.max(time, range.start);
  return overlap > 0 ? overlap : -1;
}

/** By stack, not 0 for those that are left out as idle. */
export function idleStacks({ idle }: Stacks, event: EventName): Uint8Array {
  return event === "wall" ? idle : idle.map((value) => Number(value === SEEKS_WORK));
}

export function amountsByStack(profile: Profile, stackCount: number, selection: Selection): Amounts {
  const amounts = { weight: new Float64Array(stackCount), count: new Float64Array(stackCount) };
  for (const series of selectedSeries(profile, selection)) {
    const { stack, weight, count } = series;
    for (let i = 0; i < stack.length; i++) {
      const inside = weightWithin(series, i, selection.range);
      if (inside < 0) continue;
      amounts.weight[stack[i]] += inside;
      amounts.count[stack[i]] += inside === weight[i] ? count[i] : (count[i] * inside) / weight[i];
    }
  }
  return amounts;
}
