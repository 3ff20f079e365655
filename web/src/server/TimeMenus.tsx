import { useState } from "preact/hooks";
import { Menu, Problem } from "./controls";
import { type Go, type Place, validPeriod } from "./place";
import { DAY, HOUR, localText, MINUTE, type Period, periodText } from "./time";

const SPANS: [number | undefined, string][] = [
  [undefined, "Latest profiles"],
  [15 * MINUTE, "Last 15 minutes"],
  [HOUR, "Last hour"],
  [6 * HOUR, "Last 6 hours"],
  [DAY, "Last 24 hours"],
  [7 * DAY, "Last 7 days"],
  [30 * DAY, "Last 30 days"],
];

/** The way to give a period from the keyboard, or exactly. */
function PeriodForm({ period, choose }: { period: Period; choose: (period: Period) => void }) {
  const [isWrong, setWrong] = useState(false);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    const [from, to] = ["From", "To"].map((name) => new Date(fields.get(name) as string).getTime() / 1000);
    const chosen = validPeriod(from, to);
    if (chosen) choose(chosen);
    else setWrong(true);
  };
  return (
    <form class="form" onSubmit={submit}>
      {Object.entries({ From: period.from, To: period.to }).map(([name, time]) => (
        <label key={name}>
          {name}
          <input type="datetime-local" name={name} step={1} required defaultValue={localText(time)} />
        </label>
      ))}
      {isWrong && <Problem message="The start must come before the end." />}
      <button class="primary">Apply</button>
    </form>
  );
}

export function SpanMenu({ place, span, go }: { place: Place; span: Period; go: Go }) {
  const title = SPANS.find(([each]) => each === place.span)?.[1] ?? periodText(span);
  return (
    <Menu label="Time span" title={title}>
      {(close) => {
        const choose = (chosen: Place["span"]) => {
          close();
          go({ span: chosen, range: undefined, baseRange: undefined, threads: false });
        };
        return (
          <>
            {SPANS.map(([each, text]) => (
              <button key={text} class="row" aria-pressed={each === place.span} onClick={() => choose(each)}>
                <span>{text}</span>
              </button>
            ))}
            <PeriodForm period={span} choose={choose} />
          </>
        );
      }}
    </Menu>
  );
}

export function RangeMenu(props: { label: string; period: Period; choose: (period: Period) => void }) {
  return (
    <Menu label={props.label} title={periodText(props.period)}>
      {(close) => (
        <PeriodForm
          period={props.period}
          choose={(period) => {
            close();
            props.choose(period);
          }}
        />
      )}
    </Menu>
  );
}
