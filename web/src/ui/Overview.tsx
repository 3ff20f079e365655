// What the report says about the recording as a whole.
import type { Profile, Report } from "../data/model";
import { baseName, EVENT_TITLES, formatDuration, plural } from "../format";
import type { ViewProps } from "./use-analysis";

export function titleOf({ profile, baseline }: Report): string {
  if (baseline) return `${baseline.label} → ${profile.label}`;
  if (profile.label) return profile.label;
  const command = profile.processes.at(0)?.command.split(" ");
  if (!command?.[0]) return `Imported ${profile.engine} profile`;
  return command.map((word) => (/^[\w./][\w./-]*\w$/.test(word) ? baseName(word) : word)).join(" ");
}

export function sidesOf({ profile, baseline }: Report): [prefix: string, Profile][] {
  if (!baseline) return [["", profile]];
  return [
    ["Before: ", baseline],
    ["After: ", profile],
  ];
}

function startText({ startUnixMs }: Profile): string {
  return startUnixMs ? `${new Date(startUnixMs).toISOString().slice(0, 19).replace("T", " ")} UTC` : "";
}

function durationText({ duration }: Profile): string {
  return duration > 0 ? formatDuration(duration) : "";
}

export function Facts({ report }: { report: Report }) {
  const { profile, baseline } = report;
  const process = profile.processes.at(0);
  const isMerged = profile.label !== "" && profile.processes.length > 1;
  const facts = baseline
    ? [[baseline, profile].map(durationText).filter(Boolean).join(" → ")]
    : [
        isMerged ? `${profile.processes.length} processes` : process?.pid && `pid ${process.pid}`,
        process?.runtime && `${process.runtime === "dotnet" ? ".NET" : process.runtime} ${process.version}`,
        !isMerged && process?.labels.container && `container ${process.labels.container.slice(0, 12)}`,
        durationText(profile),
        startText(profile),
      ];
  return (
    <ul class="facts">
      {facts.filter(Boolean).map((fact) => (
        <li key={fact}>{fact}</li>
      ))}
    </ul>
  );
}

export function QualityLine({ analysis: { report, scale, update } }: ViewProps) {
  const sides = sidesOf(report);
  const notes = sides.reduce((sum, [, profile]) => sum + profile.notes.length, 0);
  return (
    <footer>
      {scale.basis && (
        <span>
          Compared {scale.basis}; {scale.smallestChange}.
        </span>
      )}
      {sides.map(([prefix, { qualityLine }]) => (
        <span key={prefix}>{prefix + qualityLine}</span>
      ))}
      {notes > 0 && (
        <button class="small active" onClick={() => update({ view: "details" })}>
          {plural(notes, "note")}
        </button>
      )}
    </footer>
  );
}

function Fields({ title, fields }: { title: string; fields: [string, string | number][] }) {
  const filled = fields.filter(([, value]) => value);
  if (!filled.length) return null;
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <dl>{filled.map(([name, value]) => [<dt>{name}</dt>, <dd>{value}</dd>])}</dl>
    </section>
  );
}

function stretchText(...times: [start: number, end: number]): string {
  const [start, end] = times.map((time) => `${(time / 1e9).toFixed(2)} s`);
  return start === end ? `at ${start}` : `from ${start} to ${end}`;
}

function lossFields({ losses }: Profile): [string, string][] {
  const byReason = new Map<string, { count: number; start: number; end: number }>();
  for (const { reason, count, start, end } of losses) {
    const sum = byReason.get(reason) ?? { count: 0, start, end };
    byReason.set(reason, {
      count: sum.count + count,
      start: Math.min(sum.start, start),
      end: Math.max(sum.end, end),
    });
  }
  return [...byReason].map(([reason, { count, start, end }]) => [
    plural(count, "sample"),
    `${reason} (${stretchText(start, end)})`,
  ]);
}

export function Details({ analysis: { report } }: ViewProps) {
  return (
    <div class="scroller details">
      {sidesOf(report).map(([prefix, profile]) => [
        profile.processes.map((process) => (
          <Fields
            title={`${prefix}Process`}
            fields={[
              ["Command", process.command],
              ["Pid", process.pid],
              ["Pid in its namespace", process.nsPid === process.pid ? 0 : process.nsPid],
              ["Runtime", `${process.runtime} ${process.version}`.trim()],
              ...Object.entries(process.labels).map(([name, value]): [string, string] => [
                name.replaceAll("_", " "),
                value,
              ]),
            ]}
          />
        )),
        <Fields
          title={`${prefix}Recording`}
          fields={[
            ["Started", startText(profile)],
            ["Duration", durationText(profile)],
            ["Source", profile.engine],
            ["Events", profile.events.map((event) => EVENT_TITLES[event]).join(", ")],
            ["Quality", profile.qualityLine],
            ["Partial", profile.partialReason],
            ...profile.notes.map((note): [string, string] => ["Note", note]),
          ]}
        />,
        <Fields title={`${prefix}Lost`} fields={lossFields(profile)} />,
      ])}
    </div>
  );
}
