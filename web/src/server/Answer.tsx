// The merged profile or the comparison, in the report's viewer.
import { formatCount } from "../format";
import type { Update, ViewState } from "../state";
import { ReportViews } from "../ui/App";
import type { Merged } from "./api";
import { Problem } from "./controls";
import type { Go, Place } from "./place";
import type { Fetched } from "./use-fetched";

export interface Viewer {
  state: ViewState;
  update: Update;
  switchTheme: () => void;
}

interface Props {
  answer: Fetched<Merged | undefined>;
  place: Place;
  go: Go;
  refresh: () => void;
  viewer: Viewer;
}

function Content({ answer, place, go, refresh, viewer }: Props) {
  if (answer.error)
    return (
      <div class="card blank">
        <Problem message={answer.error} />
        <button class="toggle" onClick={place.threads ? () => go({ threads: false }) : refresh}>
          {place.threads ? "Show totals" : "Try again"}
        </button>
      </div>
    );
  if (!answer.value)
    return (
      <p class="card blank muted">
        {answer.loading || place.compare !== "versions"
          ? "Merging profiles…"
          : `There are no two values of the label “${place.by}” in this service. Send profiles with --label ${place.by}=VALUE, or split by another label.`}
      </p>
    );
  const { report, profiles, totalsOnly } = answer.value;
  if (!report.baseline && profiles === 0)
    return <p class="card blank muted">No profile starts in this range and has these labels.</p>;
  return (
    <>
      {!report.baseline && totalsOnly && (
        <p class="totals muted">
          Totals of {formatCount(profiles)} profiles. For threads, their lifecycle and hot stacks, drag a
          shorter range, pick a process, or
          <button class="small" onClick={() => go({ threads: true })}>
            Load threads
          </button>
        </p>
      )}
      <ReportViews report={report} {...viewer} />
    </>
  );
}

export function Answer(props: Props) {
  // The viewer's components assume that their report never changes.
  return (
    <div class="answer" aria-busy={props.answer.loading}>
      <Content key={props.answer.key} {...props} />
    </div>
  );
}
