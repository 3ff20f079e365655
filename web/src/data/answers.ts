// What src/formats/html_answers.cpp adds to a profile. A figure that cannot be known is null.

export interface Finding {
  kind: string;
  title: string;
  evidence: string[];
  advice: string;
  method: string;
  endpoint: string;
  /** The terminal's view that has its evidence. */
  view: string;
  /** A trace id or a span id. */
  request: string;
}

export interface EndpointFigures {
  name: string;
  requests: number | null;
  mean: number | null;
  p95: number | null;
  longest: number | null;
}

export interface Step {
  kind: "query" | "cpu" | "blocked";
  name: string;
  status: string;
  /** From the start of its request. */
  start: number;
  duration: number;
}

export interface TimedRequest {
  name: string;
  status: string;
  traceId: string;
  spanId: string;
  start: number;
  duration: number;
  cpu: number;
  queries: number;
  queryTime: number;
  steps: Step[];
  laterSteps: number;
}

export interface Query {
  name: string;
  endpoint: string;
  method: string;
  place: string;
  count: number | null;
  estimatedCount: number | null;
  time: number;
  longest: number | null;
}

export interface LockWait {
  method: string;
  /** Its stack, leaf first. */
  holder: string;
  time: number;
}

export interface PendingAwaits {
  place: string;
  method: string;
  endpoint: string;
  call: string;
  latest: number;
  most: number;
}

export interface Answers {
  findings: Finding[];
  endpointFigures: EndpointFigures[];
  requestCount: number;
  /** The slowest. */
  requests: TimedRequest[];
  queries: Query[];
  lockWaits: LockWait[];
  awaits: PendingAwaits[];
}
