import { useState } from "preact/hooks";
import { askJson, type Session } from "./api";
import { Brand, Problem } from "./controls";
import { finishSignOut } from "./use-contents";
import { messageOf } from "./use-fetched";

async function signIn(token: string): Promise<void> {
  // A header cannot carry anything else, and fetch would blame the network.
  if (!/^[ -~]+$/.test(token)) throw new Error("a token has only ASCII letters, digits and punctuation");
  await finishSignOut();
  const headers = { Authorization: `Bearer ${token}` };
  const session = await askJson<Session>("session", [], { method: "POST", headers });
  if (!session.read) throw new Error("this token can upload profiles, but not read them");
  if (!(await askJson<Session>("session", [], {})).read)
    throw new Error("the browser did not keep the server's cookie");
}

export function SignIn({ done }: { done: () => void }) {
  const [token, setToken] = useState("");
  const [error, setError] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    signIn(token.trim()).then(done, (cause: unknown) => setError(messageOf(cause)));
  };
  return (
    <form class="card form sign-in" aria-label="Sign in" onSubmit={submit}>
      <Brand />
      {/* Password managers want a name to keep the token under. */}
      <input hidden readOnly autocomplete="username" value="hotprobe" />
      <label>
        Token
        <input
          type="password"
          autocomplete="current-password"
          autofocus
          required
          value={token}
          onInput={({ currentTarget }) => setToken(currentTarget.value)}
        />
      </label>
      {error && <Problem message={error} />}
      <button class="primary">Sign in</button>
      <p class="muted">
        Use the server’s <code>HOTPROBE_TOKEN</code>, or its token for reading.
      </p>
    </form>
  );
}
