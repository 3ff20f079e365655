// The likely causes. Each leads to the view that has its evidence.
import type { Finding } from "../data/answers";
import type { EventName } from "../data/model";
import type { ViewState } from "../state";
import { sidesOf } from "./Overview";
import { type Analysis, keyOfName, type ViewProps } from "./use-analysis";

/** For the kinds that the terminal sends to another command, or that the page shows better elsewhere. */
const VIEWS_OF_KINDS: Partial<Record<string, string[]>> = {
  semaphore_wait: ["awaits", "stacks"],
  connection_pool: ["awaits", "stacks"],
  slow_call: ["stacks", "awaits"],
  deadlock: ["locks", "stacks"],
  lock_contention: ["locks", "stacks"],
  thread_pool_starvation: ["stacks"],
  saturated_pool: ["stacks"],
};
const EVENTS_OF_KINDS: Partial<Record<string, EventName>> = {
  growing_heap: "alloc",
  native_leak: "alloc",
  near_memory_limit: "alloc",
  out_of_memory: "alloc",
  exception_storm: "exception",
};

function evidenceOf(analysis: Analysis, views: string[], finding: Finding): Partial<ViewState> {
  const { profile } = analysis.report;
  const wanted = VIEWS_OF_KINDS[finding.kind] ?? (finding.view === "methods" ? [] : [finding.view]);
  const view = wanted.find((each) => views.includes(each)) ?? "flame";
  const method = keyOfName(analysis, finding.method);
  const event =
    EVENTS_OF_KINDS[finding.kind] ?? (view === "stacks" || finding.kind in VIEWS_OF_KINDS ? "wall" : "cpu");
  const request = profile.requests.find(
    ({ traceId, spanId }) => finding.request && [traceId, spanId].includes(finding.request),
  );
  return {
    ...{ view, method, event, endpoint: finding.endpoint, request: request?.spanId ?? "" },
    ...{
      root: view === "flame" ? method : "",
      invert: false,
      zoom: [],
      sort: "",
      search: "",
      range: undefined,
      threads: [],
    },
  };
}

export function Findings({ analysis, views }: ViewProps & { views: string[] }) {
  const { report, update } = analysis;
  const show = (finding: Finding) => {
    update(evidenceOf(analysis, views, finding));
    document.querySelector("main")?.scrollIntoView({ block: "nearest" });
  };
  return (
    <section class="findings" aria-label="Findings">
      {sidesOf(report).map(([prefix, { partialReason, findings }]) => [
        partialReason && (
          <p class="finding">
            <b>{prefix}Partial recording.</b> {partialReason}
          </p>
        ),
        findings.map((finding, index) => (
          <div class="finding" key={finding.title}>
            <details open={index === 0 && !report.baseline && innerHeight > 760}>
              <summary>{prefix + finding.title}</summary>
              <ul>
                {finding.evidence.map((line) => (
                  <li key={line}>{line}</li>
                ))}
              </ul>
              {finding.advice && <p>{finding.advice}</p>}
            </details>
            <button class="small" onClick={() => show(finding)}>
              Show evidence
            </button>
          </div>
        )),
      ])}
    </section>
  );
}
