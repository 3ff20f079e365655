// The card with the chart, and under it what has been chosen in it.
import { useState } from "preact/hooks";
import type { Process } from "./api";
import { barsOf, type ChartData, measureOf } from "./bars";
import { type Band, Chart, type Flag, partClass } from "./Chart";
import { Choice, Problem } from "./controls";
import { Filters } from "./Filters";
import type { Go, Place } from "./place";
import { type Question, shortened } from "./question";
import type { Period } from "./time";
import { RangeMenu } from "./TimeMenus";
import type { Fetched } from "./use-fetched";

interface Props {
  place: Place;
  go: Go;
  span: Period;
  question: Question | undefined;
  chart: Fetched<ChartData | undefined>;
  processes: Process[];
  /** Those of the label `place.by`. */
  values: string[];
  event: string;
  flags: Flag[];
}

function Versions({ question, values, go }: Props) {
  const { before, after } = question ?? {};
  if (!before || !after) return null;
  return (
    <>
      <Choice
        label="Before"
        value={before}
        values={values}
        choose={(value) => go({ before: value, after })}
      />
      <span class="muted">→</span>
      <Choice label="After" value={after} values={values} choose={(value) => go({ before, after: value })} />
    </>
  );
}

export function History(props: Props) {
  const { place, go, span, question, chart } = props;
  const [dragged, setDragged] = useState<"before" | "after">("before");
  const range = question?.range ?? place.range ?? span;
  const baseRange = question?.baseRange;
  // A range that was chosen must not move with the clock, nor leave the chart.
  const choose = (side: Band["side"], period: Period) =>
    go({ span, threads: false, range, baseRange, [side === "before" ? "baseRange" : "range"]: period });
  const bands: Band[] = [];
  if (baseRange) bands.push({ side: "before", period: baseRange }, { side: "after", period: range });
  else if (place.range) bands.push({ side: "only", period: range });
  const side = baseRange ? dragged : "only";
  const data = chart.value;
  const hasOthers =
    data?.parts.length &&
    barsOf(data, measureOf(data.whole, props.event).event).some(
      ({ rate, parts }) => parts[data.parts.length] > rate / 100,
    );

  return (
    <section class="card overview" aria-label="History" aria-busy={chart.loading}>
      <Filters {...props} />
      {data ? (
        <Chart
          {...{ data, bands, side }}
          flags={props.flags}
          measure={measureOf(data.whole, props.event)}
          choose={(period) => {
            choose(side, period);
            if (baseRange) setDragged(dragged === "before" ? "after" : "before");
          }}
        />
      ) : (
        <div class="history">{chart.error && <Problem message={chart.error} />}</div>
      )}
      <div class="caption chosen">
        {place.compare === "versions" && <Versions {...props} />}
        {baseRange ? (
          bands.map(({ side: name, period }) => (
            <span key={name} class={`side ${name}`}>
              <button
                class="toggle"
                title="The next drag sets this range"
                aria-pressed={name === dragged}
                onClick={() => setDragged(name === "before" ? name : "after")}
              >
                {name === "before" ? "Before" : "After"}
              </button>
              <RangeMenu label={`Range ${name}`} period={period} choose={(chosen) => choose(name, chosen)} />
            </span>
          ))
        ) : (
          <RangeMenu label="Range" period={range} choose={(chosen) => choose("only", chosen)} />
        )}
        {place.range && !baseRange ? (
          <>
            <button class="toggle" onClick={() => go({ span: range, range: undefined })}>
              Zoom in
            </button>
            <button class="toggle" onClick={() => go({ range: undefined, threads: false })}>
              Select all
            </button>
          </>
        ) : (
          <span class="muted hint">
            Drag in the chart to choose {baseRange ? `the range ${dragged}` : "a range"}
          </span>
        )}
        <span class="legend">
          {data?.parts.map(({ value }, index) => (
            <bdi key={value} title={value}>
              <i class={`swatch ${partClass(data, index)}`} />
              {shortened(value)}
            </bdi>
          ))}
          {hasOthers ? (
            <span>
              <i class="swatch part-rest" />
              others
            </span>
          ) : null}
        </span>
      </div>
    </section>
  );
}
