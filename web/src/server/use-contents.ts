// Keeps asking the server who we are and which services it has. That also shows when it stops answering.
import { useEffect, useState } from "preact/hooks";
import { askJson, type Service, type Session, SIGNED_OUT } from "./api";
import { messageOf } from "./use-fetched";

const POLL_MS = 3000;
const PATIENCE_MS = 5000;
// Only the server can end its cookie, so a sign-out that has not reached it waits here.
const PENDING_SIGN_OUT = `hotprobe sign-out ${location.pathname}`;
const NOBODY: Session = { read: false, write: false, open: false };

export interface Contents {
  session?: Session;
  services: Service[];
  error?: string;
  /** Grows whenever all should be asked again. */
  round: number;
}

export async function finishSignOut(): Promise<void> {
  if (localStorage.getItem(PENDING_SIGN_OUT) === null) return;
  await askJson("session", [], { method: "DELETE", signal: AbortSignal.timeout(PATIENCE_MS) });
  localStorage.removeItem(PENDING_SIGN_OUT);
}

async function askContents(): Promise<Pick<Contents, "session" | "services">> {
  await finishSignOut();
  const session = await askJson<Session>("session", [], { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!session.read) return { session, services: [] };
  return {
    session,
    ...(await askJson<{ services: Service[] }>("services", [], {
      signal: AbortSignal.timeout(8 * PATIENCE_MS),
    })),
  };
}

export function useContents(): [Contents, refresh: () => void, signOut: () => void] {
  const [contents, setContents] = useState<Contents>({ services: [], round: 0 });
  const [asked, setAsked] = useState(0);
  const refresh = () => setAsked((last) => last + 1);
  useEffect(() => {
    addEventListener(SIGNED_OUT, refresh);
    return () => removeEventListener(SIGNED_OUT, refresh);
  }, []);
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let isOver = false;
    const poll = async (isAsked: boolean) => {
      const answer =
        document.hidden && !isAsked
          ? {}
          : await askContents().catch((cause: unknown) => ({ error: messageOf(cause) }));
      if (isOver) return;
      setContents((last) => {
        const isNew = "session" in answer && (isAsked || last.error !== undefined);
        return { ...last, error: undefined, ...answer, round: last.round + Number(isNew) };
      });
      timer = setTimeout(() => void poll(false), POLL_MS);
    };
    void poll(true);
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [asked]);
  const signOut = () => {
    localStorage.setItem(PENDING_SIGN_OUT, "");
    setContents((last) => ({ ...last, session: NOBODY, services: [] }));
    refresh();
  };
  return [contents, refresh, signOut];
}
