// Decides what the page is: the sign-in, the welcome of an empty server, or a service.
import { useEffect, useState } from "preact/hooks";
import { useViewState } from "../state";
import { useTheme } from "../ui/App";
import { Theme } from "../ui/hooks";
import type { Viewer } from "./Answer";
import { askJson, type Service, type Session, SIGNED_OUT, type Uploaded } from "./api";
import { Brand, Problem } from "./controls";
import { type Go, parsePlace, spanAround, usePlace } from "./place";
import { ServiceView } from "./ServiceView";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import { Upload } from "./Upload";
import { useFetched } from "./use-fetched";
import { Welcome } from "./Welcome";

const POLL_MS = 2000;

interface Contents {
  session: Session;
  services: Service[];
}

async function askContents(signal: AbortSignal): Promise<Contents> {
  const session = await askJson<Session>("session", [], { signal });
  if (!session.read) return { session, services: [] };
  return { session, ...(await askJson<{ services: Service[] }>("services", [], { signal })) };
}

function uploadText({ profiles, partial }: Uploaded): string {
  return (
    (profiles ? "Uploaded." : "This file was here already.") + (partial ? " The recording is partial." : "")
  );
}

function Body({ viewer }: { viewer: Viewer }) {
  const [place, setPlace] = usePlace();
  const [round, setRound] = useState(0);
  const refresh = () => setRound((last) => last + 1);
  const contents = useFetched(askContents, [round]);
  const [isUploading, setUploading] = useState(false);
  const [notice, setNotice] = useState("");
  const { session, services = [] } = contents.value ?? {};
  const service = place.service
    ? services.find(({ name }) => name === place.service)
    : [...services].sort((a, b) => b.last - a.last).at(0);

  useEffect(() => {
    addEventListener(SIGNED_OUT, refresh);
    return () => removeEventListener(SIGNED_OUT, refresh);
  }, []);
  const isWaiting = !contents.loading && !service && session?.read !== false;
  useEffect(() => {
    const timer = isWaiting ? setTimeout(refresh, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isWaiting, round]);
  useEffect(() => {
    document.title = service ? `${service.name} · hotprobe` : "hotprobe";
    // Else a refresh would move on to whichever service has sent last.
    if (service && !place.service) setPlace({ service: service.name }, "replace");
  }, [service?.name, place.service]);

  const go: Go = (change) => {
    setNotice("");
    setPlace(change);
    // These count in the profile that was on show.
    viewer.update({ range: undefined, window: undefined, threads: [], zoom: [] }, "replace");
  };
  const showUpload = (uploaded: Uploaded) => {
    setUploading(false);
    go({ ...parsePlace(""), service: uploaded.service, span: spanAround(uploaded), range: uploaded });
    setNotice(uploadText(uploaded));
    refresh();
  };
  const signOut = () => void askJson("session", [], { method: "DELETE" }).then(refresh, refresh);

  if (session?.read === false) return <SignIn done={refresh} />;
  const actions = (
    <>
      {session?.write && (
        <button class="toggle" onClick={() => setUploading(true)}>
          Upload
        </button>
      )}
      {session?.open === false && (
        <button class="toggle" onClick={signOut}>
          Sign out
        </button>
      )}
      <button class="icon" aria-label="Light or dark" title="Light or dark (t)" onClick={viewer.switchTheme}>
        <i class="half-moon" />
      </button>
    </>
  );
  return (
    <>
      {service ? (
        <ServiceView
          {...{ services, service, go, refresh, viewer }}
          place={{ ...place, service: service.name }}
          round={contents.key}
        >
          {actions}
        </ServiceView>
      ) : (
        <>
          <header class="top">
            <Brand />
            <ul class="facts" />
            {actions}
          </header>
          {contents.error && (
            <div class="card blank">
              <Problem message={contents.error} />
            </div>
          )}
          {session && !services.length && <Welcome session={session} upload={() => setUploading(true)} />}
          {services.length > 0 && (
            <div class="columns">
              <Sidebar {...{ services, place, go }} processes={[]} />
              <p class="card blank muted">
                {!notice && `This server has no profiles of “${place.service}”.`}
              </p>
            </div>
          )}
        </>
      )}
      {isUploading && <Upload service={place.service} done={showUpload} close={() => setUploading(false)} />}
      {notice && (
        <p class="notice" role="status" onAnimationEnd={() => setNotice("")} onClick={() => setNotice("")}>
          {notice}
        </p>
      )}
    </>
  );
}

export function Page() {
  const [state, update] = useViewState();
  const theme = useTheme(state.theme);
  const switchTheme = () => update({ theme: theme === "dark" ? "light" : "dark" }, "replace");
  return (
    <Theme.Provider value={theme}>
      <Body viewer={{ state, update, switchTheme }} />
    </Theme.Provider>
  );
}
