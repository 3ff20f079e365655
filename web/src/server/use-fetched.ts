import { useEffect, useState } from "preact/hooks";

export interface Fetched<T> {
  /** The last answer stays while the next is on its way, so that the page does not blink. */
  value?: T;
  error?: string;
  loading: boolean;
  /** Differs from answer to answer. */
  key?: string;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Asks again whenever `inputs` change, and abandons the question before. */
export function useFetched<T>(ask: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Fetched<T> {
  const key = JSON.stringify(inputs);
  const [answer, setAnswer] = useState<Omit<Fetched<T>, "loading">>({});
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    ask(signal).then(
      (value) => signal.aborted || setAnswer({ key, value }),
      (error: unknown) => signal.aborted || setAnswer({ key, error: messageOf(error) }),
    );
    return () => controller.abort();
  }, [key]);
  return { ...answer, loading: answer.key !== key };
}
