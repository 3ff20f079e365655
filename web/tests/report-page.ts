// A report in the browser, used as a reader would use it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Locator, Page } from "playwright-core";

const PATIENCE_MS = 30_000;
const ROW_HEIGHT = 19;

/** The page redraws after an input has been delivered, so a reading is awaited. */
export async function eventually<T>(read: () => Promise<T>, expected: T | RegExp): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const actual = await read();
    if (expected instanceof RegExp ? expected.test(String(actual)) : isDeepStrictEqual(actual, expected))
      return;
    if (Date.now() > deadline) assert.fail(`expected ${String(expected)}\nbut found ${String(actual)}`);
    await sleep(20);
  }
}

async function textsOf(locator: Locator): Promise<string[]> {
  const texts = await locator.evaluateAll((elements) =>
    elements.map((element) => [...element.children].map((child) => child.textContent.trim()).join(" | ")),
  );
  return texts.map((text) => text.replace(/\s+/g, " "));
}

export class ReportPage {
  constructor(readonly page: Page) {}

  shows(selector: string, expected: RegExp): Promise<void> {
    return eventually(async () => (await this.page.locator(selector).allTextContents()).join("\n"), expected);
  }

  /** The caption of the flame graph: the frame under the keyboard's cursor, else the zoomed one. */
  frameIs(expected: string): Promise<void> {
    return eventually(() => this.page.getByLabel("Current frame").textContent(), expected);
  }

  /** The table starts with these rows. */
  rowsAre(...expected: string[]): Promise<void> {
    return eventually(
      async () => (await textsOf(this.page.locator("tbody tr"))).slice(0, expected.length),
      expected,
    );
  }

  panelLists(title: string, ...expected: string[]): Promise<void> {
    return eventually(
      () => textsOf(this.page.getByRole("region", { name: title }).locator(".row")),
      expected,
    );
  }

  press(name: string | RegExp): Promise<void> {
    return this.page.getByRole("button", { name, exact: true }).click();
  }

  view(name: string): Promise<void> {
    return this.page.getByRole("tab", { name }).click();
  }

  async keys(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** A point of the flame graph, by depth and by share of the width. */
  private async flamePoint(depth: number, across: number): Promise<[x: number, y: number]> {
    const box = await this.page.locator(".flame canvas").boundingBox();
    assert(box);
    return [box.x + box.width * across, box.y + (depth + 0.5) * ROW_HEIGHT];
  }

  async clickFlame(depth: number, across: number): Promise<void> {
    await this.page.mouse.click(...(await this.flamePoint(depth, across)));
  }

  async hoverFlame(depth: number, across: number): Promise<void> {
    await this.page.mouse.move(...(await this.flamePoint(depth, across)));
  }

  /** The name of the theme's colour that a canvas has at a point, or "" where nothing is drawn. */
  colourAt(canvas: Locator, y: number, across: number, names: string[]): Promise<string> {
    return canvas.evaluate(
      (element: HTMLCanvasElement, point) => {
        // Reading the page's own canvas would make Chromium print advice to the console.
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy?.drawImage(element, -Math.floor(element.width * point.across), -point.y);
        const pixel = copy?.getImageData(0, 0, 1, 1).data;
        if (!pixel?.[3]) return "";
        const isNear = (name: string) => {
          const hex = getComputedStyle(element).getPropertyValue(`--${name}`);
          return [0, 1, 2].every(
            (i) => Math.abs(parseInt(hex.slice(1 + 2 * i, 3 + 2 * i), 16) - pixel[i]) < 6,
          );
        };
        return point.names.find(isNear) ?? pixel.join();
      },
      { y, across, names },
    );
  }

  flameColourIs(depth: number, across: number, name: string): Promise<void> {
    const canvas = this.page.locator(".flame canvas");
    return eventually(() => this.colourAt(canvas, depth * ROW_HEIGHT + 2, across, [name]), name);
  }

  async dragRange(from: number, to: number): Promise<void> {
    const box = await this.page.getByLabel("Activity").boundingBox();
    assert(box);
    const { mouse } = this.page;
    await mouse.move(box.x + box.width * from, box.y + 10);
    await mouse.down();
    await mouse.move(box.x + box.width * to, box.y + 10, { steps: 3 });
    await mouse.up();
  }
}
