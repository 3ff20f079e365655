// What the viewer shows. Times are nanoseconds from the start of their profile.
import type { Answers } from "./answers";

export type EventName = "cpu" | "wall" | "alloc" | "lock" | "exception";
export type Unit = "nanoseconds" | "bytes" | "count";
export type FrameKind =
  "unknown" | "managed" | "dynamic" | "stub" | "native" | "stripped" | "kernel" | "script" | "synthetic";

export const RUNNING = 1;
export const WAITING = 2;
/** Waiting for a core, or held back by a CPU quota. */
export const RUNNABLE = 3;
export const NO_THREAD = -1;
export const SEEKS_WORK = 2;

/** A function with all of its lines. */
export interface Method {
  name: string;
  function: string;
  module: string;
  kind: FrameKind;
  framework: boolean;
}

export interface Frames {
  method: number[];
  file: number[];
  line: number[];
}

/** A tree: stack 0 is empty, and a caller always has a lower index. */
export interface Stacks {
  caller: Int32Array;
  frame: Int32Array;
  /** Not 0 where a thread only waits for work; SEEKS_WORK where it may spin for it. */
  idle: Uint8Array;
}

/** The samples of one event on one thread, in time order. A wall sample covers [time, time + weight). */
export interface Series {
  event: EventName;
  thread: number;
  time: Float64Array;
  weight: Float64Array;
  stack: Int32Array;
  count: Uint32Array;
  state: Uint8Array;
  /** Indexes into the profile's endpoints; empty if it has none. */
  endpoint: Int32Array;
  /** One more than the index into the profile's requests, or 0; empty if it has none. */
  request: Int32Array;
}

export interface Interval {
  start: number;
  end: number;
}

export interface Thread extends Interval {
  osId: number;
  name: string;
  startExact: boolean;
  endExact: boolean;
  ended: boolean;
}

export interface Span extends Interval {
  thread: number;
  name: string;
  detail: string;
  /** Those of src/profile/runtime_spans.h; a traced call has none. */
  attributes?: Partial<Record<string, string>>;
}

export interface Loss extends Interval {
  reason: string;
  count: number;
}

export interface Process {
  pid: number;
  nsPid: number;
  command: string;
  runtime: string;
  version: string;
  labels: Record<string, string>;
}

export interface Profile extends Answers {
  /** The name of its service, or in a comparison that of its file. */
  label: string;
  startUnixMs: number;
  duration: number;
  /** False for an imported profile whose samples have no times. */
  timed: boolean;
  engine: string;
  events: EventName[];
  units: Partial<Record<EventName, Unit>>;
  processes: Process[];
  threads: Thread[];
  /** Such as "GET /cart"; an empty name stands for no request. */
  endpoints: string[];
  spans: Span[];
  losses: Loss[];
  notes: string[];
  partialReason: string;
  qualityLine: string;
  emptyReason: string;
  series: Series[];
}

/** Brings the baseline's weights to the profile's scale, and says what is noise: see src/analysis/diff.h. */
export interface Scale {
  factor: number;
  driftedFactor: number;
  sampleRatio: number;
  leastChange: number;
  /** Of surprise, by method. */
  limits: Record<"self" | "total", (number | undefined)[]>;
  overallLimit: number;
  /** Those of the profile if the comparison is by request, else 0. */
  requests: number;
  hasUnit: boolean;
  withoutIdle: boolean;
  basis: string;
  smallestChange: string;
}

export interface Report {
  methods: Method[];
  files: string[];
  frames: Frames;
  stacks: Stacks;
  profile: Profile;
  firstEvent?: EventName;
  /** What `profile` is compared with. */
  baseline?: Profile;
  /** For each event that can be compared. */
  scales: Partial<Record<EventName, Scale>>;
}

export function isUserCode({ kind, framework }: Method): boolean {
  return (kind === "managed" || kind === "script") && !framework;
}

export function threadLabel(thread: Thread): string {
  return thread.name || "(unnamed)";
}
