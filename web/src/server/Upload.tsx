import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { addressOf, type Parameters, type Uploaded } from "./api";
import { Problem } from "./controls";
import { messageOf } from "./use-fetched";

interface Props {
  service: string;
  done: (uploaded: Uploaded) => void;
  close: () => void;
}

/** Not with fetch, which does not tell when the last byte has gone. From then on it cannot be taken back. */
function send(form: HTMLFormElement, request: XMLHttpRequest, sent: () => void): Promise<Uploaded> {
  const fields = new FormData(form);
  const labels = (fields.get("labels") as string).split("\n").map((line) => line.trim());
  const parameters: Parameters = [
    ["service", (fields.get("service") as string).trim()],
    ...labels.filter(Boolean).map((pair): Parameters[number] => ["label", pair.replace(/\s*=\s*/, "=")]),
  ];
  return new Promise((resolve, reject) => {
    request.open("POST", addressOf("recordings", parameters));
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onload = sent;
    request.onerror = () => reject(new Error("the server cannot be reached"));
    request.onload = () => {
      const answer = request.response as (Uploaded & { error?: string }) | null;
      if (request.status === 200 && answer) resolve(answer);
      else reject(new Error(answer?.error ?? `the server answered ${request.status}`));
    };
    request.send(fields.get("file"));
  });
}

export function Upload({ service, done, close }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [request] = useState(() => new XMLHttpRequest());
  useLayoutEffect(() => {
    dialog.current?.showModal();
    return () => request.abort();
  }, []);
  const [stage, setStage] = useState<"Upload" | "Uploading…" | "Storing…">("Upload");
  const [error, setError] = useState("");
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    setStage("Uploading…");
    setError("");
    send(event.currentTarget as HTMLFormElement, request, () => setStage("Storing…")).then(
      done,
      (cause: unknown) => {
        setStage("Upload");
        setError(messageOf(cause));
      },
    );
  };
  return (
    <dialog
      ref={dialog}
      aria-label="Upload a file"
      onClose={close}
      onCancel={(event) => stage === "Storing…" && event.preventDefault()}
    >
      <h2>Upload a file</h2>
      <form class="form" onSubmit={submit}>
        <label>
          <span>
            File <span class="muted">.hotprobe, .nettrace, pprof, folded, speedscope or perf script</span>
          </span>
          <input type="file" name="file" required />
        </label>
        <label>
          Service
          <input name="service" required autocomplete="off" defaultValue={service} />
        </label>
        <label>
          <span>
            Labels <span class="muted">optional, one on each line</span>
          </span>
          <textarea name="labels" rows={2} placeholder="version=1.4.2" spellcheck={false} />
        </label>
        {error && <Problem message={error} />}
        <div class="buttons">
          <button type="button" class="toggle" disabled={stage === "Storing…"} onClick={close}>
            Cancel
          </button>
          <button class="primary" disabled={stage !== "Upload"}>
            {stage}
          </button>
        </div>
      </form>
    </dialog>
  );
}
