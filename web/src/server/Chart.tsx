// Weight over time. Dragging, or a click on one bar, chooses a range.
import { useRef, useState } from "preact/hooks";
import { plural } from "../format";
import { useSize } from "../ui/hooks";
import { Tooltip } from "../ui/parts";
import { type Bar, barsOf, ceilingOf, type ChartData, type Measure } from "./bars";
import { type Period, periodText, ticksOf } from "./time";

const TICK_SPACING = 110;
const GAP_FROM_WIDTH = 4;
const MOST_FLAGS_TOLD = 4;

export interface Band {
  side: "only" | "before" | "after";
  period: Period;
}

interface Props {
  data: ChartData;
  measure: Measure;
  bands: Band[];
  flags: Flag[];
  /** The band that a drag replaces. */
  side: Band["side"];
  choose: (period: Period) => void;
}

/** Something that happened at one time. */
export interface Flag {
  time: number;
  kind: "deploy" | "trigger";
  text: string;
}

export function partClass(data: ChartData, index: number): string {
  return index < data.parts.length || index === 0 ? `part-${index}` : "part-rest";
}

function Reading({ bar, data, measure }: { bar: Bar; data: ChartData; measure: Measure }) {
  return (
    <>
      <span class="muted">{periodText({ from: bar.time, to: bar.time + data.whole.step })}</span>
      <b>{measure.format(bar.rate)}</b>
      {data.parts.map(
        ({ value }, index) =>
          bar.parts[index] > 0 && (
            <span key={value}>
              <i class={`swatch ${partClass(data, index)}`} />
              <bdi>{value}</bdi>: {measure.format(bar.parts[index])}
            </span>
          ),
      )}
      <span class="muted">
        {bar.profiles > 0 && plural(bar.profiles, "profile")}
        {bar.lost > 0 && `, ${plural(bar.lost, "sample")} lost`}
      </span>
    </>
  );
}

export function Chart({ data, measure, bands, flags, side, choose }: Props) {
  const plot = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(plot);
  const [pointer, setPointer] = useState<{ x: number; y: number; time: number }>();
  const [anchor, setAnchor] = useState<number>();
  const { span, whole } = data;
  const bars = barsOf(data, measure.event);
  const ceiling = ceilingOf(bars, measure.event);
  const xOf = (time: number) => Math.max(0, Math.min(1, (time - span.from) / (span.to - span.from))) * width;

  const barAt = ({ clientX }: PointerEvent) => {
    const across = (clientX - (plot.current?.getBoundingClientRect().left ?? 0)) / width;
    const time = Math.max(span.from, Math.min(span.to - 1, span.from + across * (span.to - span.from)));
    return Math.floor(time / whole.step) * whole.step;
  };
  const between = (a: number, b: number) => ({
    from: Math.max(span.from, Math.min(a, b)),
    to: Math.min(span.to, Math.max(a, b) + whole.step),
  });
  const outline = (part: number) =>
    bars
      .filter(({ parts }) => parts[part] > 0)
      .map(({ time, parts }) => {
        const [left, right] = [time, time + whole.step].map((edge) => Math.round(xOf(edge)));
        const below = parts.slice(0, part).reduce((sum, each) => sum + each, 0);
        const across = Math.max(1, right - left - (right - left >= GAP_FROM_WIDTH ? 1 : 0));
        const up = Math.max(1, (parts[part] / ceiling) * height);
        return `M${left} ${height * (1 - below / ceiling)}h${across}v${-up}h${-across}z`;
      })
      .join("");

  const isDragging = anchor !== undefined && pointer !== undefined;
  const shown = isDragging
    ? [...bands.filter((band) => band.side !== side), { side, period: between(anchor, pointer.time) }]
    : bands;
  const hovered = isDragging ? undefined : bars.find(({ time }) => time === pointer?.time);
  return (
    <div class="history">
      <div class="scale muted">
        <span>{measure.format(ceiling)}</span>
        <span>{measure.format(ceiling / 2)}</span>
        <b>{measure.title}</b>
      </div>
      <div
        class="plot"
        ref={plot}
        role="img"
        aria-label={`${measure.title} over time`}
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setAnchor(barAt(event));
        }}
        onPointerMove={(event) => setPointer({ x: event.clientX, y: event.clientY, time: barAt(event) })}
        onPointerUp={(event) => anchor !== undefined && choose(between(anchor, barAt(event)))}
        onLostPointerCapture={() => setAnchor(undefined)}
        onPointerLeave={() => setPointer(undefined)}
      >
        <svg width={width} height={height}>
          <path class="grid" d={`M0 0.5H${width}M0 ${Math.round(height / 2) + 0.5}H${width}`} />
          {[...data.parts, whole].map((_, part) => (
            <path key={part} class={partClass(data, part)} d={outline(part)} />
          ))}
        </svg>
        <div class="bands">
          {shown.map(({ side: name, period }) => (
            <div
              key={name}
              class={`band ${name}`}
              style={{ left: xOf(period.from), right: width - xOf(period.to) }}
            >
              {name !== "only" && <span>{name}</span>}
            </div>
          ))}
        </div>
        {flags.map(({ time, kind, text }) => (
          <span
            key={`${time} ${text}`}
            class={`flag ${kind}`}
            style={{ left: xOf(time) }}
            role="note"
            aria-label={text}
          />
        ))}
        {ticksOf(span, width / TICK_SPACING)
          .filter(({ time }) => xOf(time) < width - TICK_SPACING / 2)
          .map(({ time, text }) => (
            <span key={time} class="tick" style={{ left: xOf(time) }}>
              {text}
            </span>
          ))}
      </div>
      {pointer && hovered && (
        <Tooltip x={pointer.x} y={pointer.y}>
          <Reading bar={hovered} {...{ data, measure }} />
          {flags
            .filter(({ time }) => Math.abs(time - hovered.time - whole.step / 2) <= whole.step)
            .slice(0, MOST_FLAGS_TOLD)
            .map(({ text }) => (
              <bdi key={text}>{text}</bdi>
            ))}
        </Tooltip>
      )}
    </div>
  );
}
