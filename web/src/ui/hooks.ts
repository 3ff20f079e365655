import { createContext, type RefObject } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Size {
  width: number;
  height: number;
}

export function useSize(element: RefObject<HTMLElement>): Size {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = target;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

export const Theme = createContext("light");

export function useTheme(chosen: string): string {
  const [system] = useState(() => matchMedia("(prefers-color-scheme: dark)"));
  const [systemIsDark, setSystemIsDark] = useState(system.matches);
  useEffect(() => system.addEventListener("change", ({ matches }) => setSystemIsDark(matches)), [system]);
  const theme = chosen === "dark" || (chosen !== "light" && systemIsDark) ? "dark" : "light";
  // Set here and not in an effect: the canvases read their colours in effects that would run before it.
  document.documentElement.dataset.theme = theme;
  return theme;
}

export interface Brush {
  context: CanvasRenderingContext2D;
  /** The value of a custom property of the style sheet. */
  style: (name: string) => string;
}

/** A canvas that is repainted, sharp on dense screens, when its size, the theme or one of `inputs` changes. */
export function useCanvas({ width, height }: Size, paint: (brush: Brush) => void, inputs: unknown[]) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const theme = useContext(Theme);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context || width < 1) return;
    context.canvas.width = Math.round(width * devicePixelRatio);
    context.canvas.height = Math.round(height * devicePixelRatio);
    context.canvas.style.width = `${width}px`;
    context.canvas.style.height = `${height}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    const computed = getComputedStyle(document.documentElement);
    paint({ context, style: (name) => computed.getPropertyValue(`--${name}`) });
  }, [width, height, theme, devicePixelRatio, ...inputs]);
  return canvas;
}
