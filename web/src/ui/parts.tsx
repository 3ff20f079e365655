// Small pieces that several views share.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Change } from "../analysis/change";
import type { Method } from "../data/model";
import { formatCount, formatShare } from "../format";
import { categoryOf, directionOf } from "./colours";
import logo from "./logo.svg?inline";
import type { ViewProps } from "./use-analysis";

export function Logo() {
  return (
    <>
      <img src={logo} alt="" />
      hotprobe
    </>
  );
}

export function ThemeButton({ switchTheme }: { switchTheme: () => void }) {
  return (
    <button class="icon" aria-label="Light or dark" title="Light or dark (t)" onClick={switchTheme}>
      <i class="half-moon" />
    </button>
  );
}

/** When room is short, the start of the namespace is cut rather than the function. */
export function MethodName({ method }: { method: Method }) {
  const owner = method.name.slice(0, method.name.length - method.function.length);
  return (
    <span class="method" title={method.name}>
      <i class={`swatch ${categoryOf(method)}`} />
      <span class="owner">
        <bdi>{owner}</bdi>
      </span>
      <bdi class="function">{method.function}</bdi>
    </span>
  );
}

export function Share({ share }: { share: number }) {
  return (
    <span class="share" style={{ "--share": `${Math.min(100, share * 100)}%` }}>
      {formatShare(share)}
    </span>
  );
}

export function ChangeText({ analysis, change }: ViewProps & { change: Change }) {
  if (change.delta === 0) return <span class="change noise">0</span>;
  const sign = change.delta > 0 ? "+" : "−";
  const size = Math.abs(change.delta);
  return (
    <span class={`change ${directionOf(change)}`} title={change.withinNoise ? "Within sampling noise" : ""}>
      {change.withinNoise && "~ "}
      {sign}
      {analysis.format(size)}{" "}
      <small>
        {change.status !== "changed"
          ? change.status
          : change.before > 0 && sign + formatShare(size / change.before)}
      </small>
    </span>
  );
}

export function Legend({ titles }: { titles: [string, string][] }) {
  return (
    <span class="legend">
      {titles.map(([name, title]) => (
        <span key={name}>
          <i class={`swatch ${name}`} />
          {title}
        </span>
      ))}
    </span>
  );
}

export function Tooltip({ x, y, children }: { x: number; y: number; children: ComponentChildren }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!element.current) return;
    const { offsetWidth: width, offsetHeight: height, style } = element.current;
    style.left = `${Math.max(4, Math.min(x + 12, innerWidth - width - 8))}px`;
    style.top = `${y + height + 24 > innerHeight ? y - height - 10 : y + 16}px`;
  });
  return (
    <div class="tooltip" role="tooltip" ref={element}>
      {children}
    </div>
  );
}

export function NoSamples({ analysis: { report, selection } }: ViewProps) {
  if (report.profile.emptyReason) return <p class="empty">No samples: {report.profile.emptyReason}</p>;
  const filtered =
    selection.range !== undefined ||
    selection.threads.length > 0 ||
    selection.endpoint !== "" ||
    selection.request;
  return (
    <p class="empty">
      No {selection.event} samples {filtered ? "in the chosen range and threads" : "to show"}.
    </p>
  );
}

/** The first of many rows, and a button for more. */
export function usePage<Row>(rows: Row[], size: number): [Row[], ComponentChildren] {
  const [limit, setLimit] = useState(size);
  const more = rows.length > limit && (
    <button class="show-more" onClick={() => setLimit(limit * 3)}>
      Show more ({formatCount(rows.length - limit)} left)
    </button>
  );
  return [rows.slice(0, limit), more];
}
