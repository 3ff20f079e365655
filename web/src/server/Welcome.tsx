// What a server without profiles shows.
import type { Session } from "./api";

export function Welcome({ session, upload }: { session: Session; upload: () => void }) {
  const server = `--server ${new URL(".", location.href).href.replace(/\/$/, "")}`;
  const ways = [
    ["Record a running process", `hotprobe record PID -d 30s ${server} --service shop`],
    ["Send a recording that you have", `hotprobe upload shop.hotprobe ${server} --service shop`],
    ["Profile every .NET and PHP process of a host, all the time", `hotprobe agent ${server}`],
  ];
  return (
    <section class="card welcome" aria-label="Welcome">
      <h1>No profiles yet</h1>
      <p class="muted">Send this server something. The page shows it as soon as it arrives.</p>
      {ways.map(([title, command]) => (
        <div key={title}>
          <h2>{title}</h2>
          <code>{command}</code>
        </div>
      ))}
      {!session.open && (
        <p class="muted">
          These commands take the token for writing from <code>HOTPROBE_TOKEN</code>.
        </p>
      )}
      {session.write && (
        <button class="primary" onClick={upload}>
          Upload a file
        </button>
      )}
    </section>
  );
}
