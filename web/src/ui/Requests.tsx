// The slowest requests, and one of them as a waterfall.
import { useMemo } from "preact/hooks";
import type { Step, TimedRequest } from "../data/answers";
import { formatCount, formatDuration, plural } from "../format";
import { Legend } from "./parts";
import { figureColumn, Table, textColumn } from "./Table";
import type { ViewProps } from "./use-analysis";

const STEP_TITLES = { query: "Query", http: "HTTP call", blocked: "Waiting", cpu: "CPU" };

function kindOf({ kind, name }: Step): keyof typeof STEP_TITLES {
  return kind === "query" && /^(HTTP|GET|POST|PUT|PATCH|DELETE|HEAD) \S*\//.test(name) ? "http" : kind;
}

const orNothing = (time: number) => (time ? formatDuration(time) : "–");

function Waterfall({ analysis, request }: ViewProps & { request: TimedRequest }) {
  const { update } = analysis;
  const { steps, duration, laterSteps, traceId } = request;
  const percent = (time: number) => `${Math.max(0, Math.min(100, (100 * time) / (duration || 1)))}%`;
  const kinds = new Set<string>(steps.map(kindOf));
  const hasSamples =
    request.cpu > 0 || steps.some(({ kind, status }) => kind === "blocked" || status === "sampled");
  return (
    <div class="scroller waterfall" role="region" aria-label="Request">
      <div class="caption">
        <button class="small" onClick={() => update({ request: "" })}>
          ← All requests
        </button>
        <b>
          <bdi>{request.name}</bdi> took {formatDuration(duration)}
        </b>
        <span class="muted">
          {[request.status, traceId && `trace ${traceId}`].filter(Boolean).join(" · ")}
        </span>
        {hasSamples && (
          <button
            class="small"
            onClick={() =>
              update({ view: "flame", zoom: [], event: request.cpu * 2 > duration ? "cpu" : "wall" })
            }
          >
            Its stacks
          </button>
        )}
        <Legend
          titles={Object.entries(STEP_TITLES)
            .filter(([kind]) => kinds.has(kind))
            .map(([kind, title]) => [`step-${kind}`, title])}
        />
      </div>
      {steps.map((step, index) => (
        <div class="step" key={index}>
          <bdi title={step.name}>{step.name || STEP_TITLES[kindOf(step)]}</bdi>
          <span class="muted">{formatDuration(step.duration)}</span>
          <span class="track">
            <i
              class={`step-${kindOf(step)}`}
              style={{ left: percent(step.start), width: percent(step.duration) }}
            />
          </span>
        </div>
      ))}
      {laterSteps > 0 && <p class="empty">And {plural(laterSteps, "later step")}.</p>}
      {!steps.length && <p class="empty">It made no query that was seen, and no sample fell into it.</p>}
    </div>
  );
}

const COLUMNS = [
  textColumn<TimedRequest>("name", "Request", "name", ({ name }) => name),
  figureColumn<TimedRequest>("time", "Time", ({ duration }) => duration, formatDuration),
  figureColumn<TimedRequest>("cpu", "CPU", ({ cpu }) => cpu, orNothing),
  figureColumn<TimedRequest>("queries", "Queries", ({ queries }) => queries, formatCount),
  figureColumn<TimedRequest>("queryTime", "Their time", ({ queryTime }) => queryTime, orNothing),
  // Negated, because figures sort largest first.
  figureColumn<TimedRequest>(
    "at",
    "At",
    ({ start }) => -start,
    (time) => `${(-time / 1e9).toFixed(2)} s`,
  ),
  textColumn<TimedRequest>("status", "Status", "text", ({ status }) => status),
];

export function Requests({ analysis }: ViewProps) {
  const { report, selection, update } = analysis;
  const { requests, requestCount } = report.profile;
  const { range, endpoint } = selection;
  const rows = useMemo(
    () =>
      requests
        .filter(({ start, duration }) => !range || (start + duration >= range.start && start <= range.end))
        .filter(({ name }) => !endpoint || name === endpoint),
    [selection],
  );
  // A trace has one as a rule.
  const open = requestCount === 1 ? requests[0] : requests.find(({ spanId }) => spanId === selection.request);
  if (open) return <Waterfall {...{ analysis }} request={open} />;
  return (
    <div class="with-caption">
      <Table
        {...{ analysis, rows }}
        columns={COLUMNS}
        label="Requests"
        defaultSort="time"
        isPicked={() => false}
        pick={({ spanId }) => update({ request: spanId })}
      />
      {requestCount > requests.length && (
        <p class="caption muted">
          These are the slowest of {plural(requestCount, "request")}, and the slowest of each endpoint.
        </p>
      )}
    </div>
  );
}
