// Samples summed into equal stretches of time, for the timeline.
import { type Interval, type Series } from "../data/model";

export class Buckets {
  readonly values: Float64Array;
  /** Of one bucket. */
  readonly duration: number;

  constructor(
    private readonly window: Interval,
    count: number,
  ) {
    this.values = new Float64Array(count);
    this.duration = (window.end - window.start) / count;
  }

  /** Shares the interval's length among the buckets that it covers. */
  addInterval(start: number, end: number): void {
    const from = Math.max(0, (start - this.window.start) / this.duration);
    const to = Math.min(this.values.length, (end - this.window.start) / this.duration);
    for (let i = Math.floor(from); i < to; i++)
      this.values[i] += (Math.min(to, i + 1) - Math.max(from, i)) * this.duration;
  }

  addSeries({ event, time, weight }: Series): void {
    for (let i = 0; i < time.length; i++) {
      if (event === "wall") {
        this.addInterval(time[i], time[i] + weight[i]);
      } else if (event === "cpu") {
        // The timer fires after the thread has used that much time.
        this.addInterval(time[i] - weight[i], time[i]);
      } else {
        const bucket = Math.floor((time[i] - this.window.start) / this.duration);
        if (bucket >= 0 && bucket < this.values.length) this.values[bucket] += weight[i];
      }
    }
  }

  addState({ time, weight, state }: Series, wanted: number): void {
    for (let i = 0; i < time.length; i++)
      if (state[i] === wanted) this.addInterval(time[i], time[i] + weight[i]);
  }
}
