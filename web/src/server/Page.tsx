// Decides what the page is: the sign-in, the welcome of an empty server, the fleet, or a service.
import { useEffect, useState } from "preact/hooks";
import { plural } from "../format";
import { useViewState } from "../state";
import { Theme, useTheme } from "../ui/hooks";
import { ThemeButton } from "../ui/parts";
import type { Viewer } from "./Answer";
import type { Uploaded } from "./api";
import { Brand, Problem } from "./controls";
import { Fleet, TraceFinder } from "./Fleet";
import { type Go, parsePlace, spanAround, usePlace } from "./place";
import { ServiceView } from "./ServiceView";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";
import { Upload } from "./Upload";
import { useContents } from "./use-contents";
import { Welcome } from "./Welcome";

function uploadText({ profiles, partial }: Uploaded): string {
  return (
    (profiles ? "Uploaded." : "This file was here already.") + (partial ? " The recording is partial." : "")
  );
}

function Body({ viewer }: { viewer: Viewer }) {
  const [place, setPlace] = usePlace();
  const [{ session, services, error, round }, refresh, signOut] = useContents();
  const [isUploading, setUploading] = useState(false);
  const [notice, setNotice] = useState("");
  const isOnlyOne = services.length === 1 && !place.service && !place.trace;
  const service = isOnlyOne ? services[0] : services.find(({ name }) => name === place.service);

  useEffect(() => {
    document.title = service ? `${service.name} · hotprobe` : "hotprobe";
    // Else the page would leave it as soon as a second service sends.
    if (service && !place.service) setPlace({ service: service.name }, "replace");
  }, [service?.name, place.service]);

  const go: Go = (change, mode) => {
    setNotice("");
    setPlace(change, mode);
    // These count in the profile that was on show.
    viewer.update({ range: undefined, window: undefined, threads: [], zoom: [], request: "" }, "replace");
  };
  const showUpload = (uploaded: Uploaded) => {
    setUploading(false);
    const { service: name, labels: process } = uploaded;
    go({ ...parsePlace(""), service: name, process, span: spanAround(uploaded), range: uploaded });
    setNotice(uploadText(uploaded));
    refresh();
  };
  const showRemoval = (profiles: number, isWhole: boolean) => {
    go({ ...parsePlace(""), service: isWhole ? "" : place.service });
    setNotice(`Deleted ${plural(profiles, "profile")}.`);
    refresh();
  };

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
      <ThemeButton switchTheme={viewer.switchTheme} />
    </>
  );
  return (
    <>
      {error && (
        <div class="outage">
          <Problem message={`${error}; the page keeps trying`} />
        </div>
      )}
      {service ? (
        <ServiceView
          key={service.name}
          removed={session?.write ? showRemoval : undefined}
          {...{ services, service, go, refresh, round, viewer }}
          place={{ ...place, service: service.name }}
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
          {session && !services.length && <Welcome session={session} upload={() => setUploading(true)} />}
          {services.length > 0 && (
            <div class="columns">
              <Sidebar {...{ services, place, go }} processes={[]} />
              {place.service ? (
                <p class="card blank muted">
                  {!notice && `This server has no profiles of “${place.service}”.`}
                </p>
              ) : place.trace ? (
                <TraceFinder trace={place.trace} go={go} />
              ) : (
                <Fleet {...{ services, go, round, viewer }} />
              )}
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
