// What can be done with the profiles on the page.
import { useEffect, useState } from "preact/hooks";
import { plural } from "../format";
import { addressOf, ask, askJson, type Parameters } from "./api";
import { Menu, Problem } from "./controls";
import type { Question } from "./question";
import { messageOf } from "./use-fetched";

const FORMATS = [
  ["pprof", "pprof", "pprof"],
  ["speedscope", "speedscope", "speedscope.json"],
  ["folded", "Folded stacks", "folded"],
  ["hotprobe", "Recording", "hotprobe"],
];

/** A plain link would save an error, or an empty range, as if it were the file. */
async function save(route: string, parameters: Parameters, name: string): Promise<void> {
  const response = await ask(route, parameters, {});
  if (response.headers.get("Hotprobe-Profiles") === "0") throw new Error("no profile starts in this range");
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function Download({
  service,
  question,
  event,
}: {
  service: string;
  question: Question;
  event: string;
}) {
  const [error, setError] = useState("");
  const isDiff = question.route === "diff";
  const items = (close: () => void) => {
    const link = (route: string, chosen: Parameters, [format, title, extension]: string[]) => {
      const parameters: Parameters = [...chosen, ["event", event], ["format", format]];
      const onClick = (click: Event) => {
        click.preventDefault();
        setError("");
        save(route, parameters, `${service}.${extension}`).then(close, (cause: unknown) =>
          setError(messageOf(cause)),
        );
      };
      return (
        <a key={format} class="row" href={addressOf(route, parameters)} onClick={onClick}>
          <span>{title}</span>
          <span class="muted">.{extension}</span>
        </a>
      );
    };
    return (
      <>
        {link(question.route, question.parameters, ["html", isDiff ? "The comparison" : "Report", "html"])}
        {isDiff && <h3>The later side</h3>}
        {FORMATS.map((format) => link("profile", isDiff ? question.side : question.parameters, format))}
        {error && <Problem message={error} />}
      </>
    );
  };
  return (
    <Menu key={JSON.stringify(question.parameters)} label="Download">
      {items}
    </Menu>
  );
}

export function Delete(props: {
  service: string;
  chosen: Parameters;
  profiles: number;
  done: (profiles: number, isWhole: boolean) => void;
}) {
  const [error, setError] = useState("");
  const [asked, setAsked] = useState<[text: string, Parameters]>();
  const choices: [string, Parameters][] = [
    [`The ${plural(props.profiles, "profile")} on show`, props.chosen],
    ["The whole service", [["service", props.service]]],
  ];
  const items = (close: () => void) => {
    const remove = (parameters: Parameters) =>
      askJson<{ profiles: number }>("recordings", parameters, { method: "DELETE" }).then(
        ({ profiles }) => {
          close();
          setAsked(undefined);
          props.done(profiles, parameters.length === 1);
        },
        (cause: unknown) => setError(messageOf(cause)),
      );
    return (
      <div class="form">
        {choices.slice(props.profiles ? 0 : 1).map((choice) => (
          <button
            key={choice[0]}
            class="row"
            aria-pressed={choice[0] === asked?.[0]}
            onClick={() => setAsked(choice)}
          >
            <span>{choice[0]}</span>
          </button>
        ))}
        {asked && (
          <button class="primary" onClick={() => void remove(asked[1])}>
            Delete for good
          </button>
        )}
        {error && <Problem message={error} />}
      </div>
    );
  };
  return <Menu label="Delete">{items}</Menu>;
}

function SharedLink({ query }: { query: string }) {
  const link = new URL(query + location.hash, location.href).href;
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    // Without TLS a browser offers no clipboard, except on loopback.
    if (isSecureContext)
      navigator.clipboard.writeText(link).then(
        () => setCopied(true),
        () => setCopied(false),
      );
  }, [link]);
  return (
    <>
      <input aria-label="Link" readOnly value={link} ref={(input) => input?.select()} />
      <p class="muted">{isCopied && "Copied. "}This link keeps its times, and opens the same view.</p>
    </>
  );
}

export function Share({ query }: { query: string }) {
  return <Menu label="Share">{() => <SharedLink query={query} />}</Menu>;
}
