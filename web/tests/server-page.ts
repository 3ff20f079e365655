// The server's page in the browser, used as a reader would use it.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { eventually, ReportPage } from "./report-page";

export class ServerPage extends ReportPage {
  private readonly expected: RegExp[] = [];

  constructor(
    page: Page,
    private readonly faults: string[],
  ) {
    super(page);
  }

  /** Waits for the browser's complaint, which then is no fault, however often it comes. */
  async complains(expected: RegExp): Promise<void> {
    this.expected.push(expected);
    await eventually(() => Promise.resolve(this.faults.join("\n")), expected);
  }

  unexpectedFaults(): string[] {
    return this.faults.filter((fault) => !this.expected.some((expected) => expected.test(fault)));
  }

  async settles(): Promise<void> {
    await this.page.locator(".plot").waitFor();
    await eventually(() => this.page.locator("[aria-busy=true]").count(), 0);
  }

  async chartPoint(across: number): Promise<[x: number, y: number]> {
    await this.settles();
    const box = await this.page.locator(".plot").boundingBox();
    assert(box);
    return [box.x + box.width * across, box.y + box.height / 2];
  }

  async dragChart(from: number, to: number): Promise<void> {
    const [start, end] = [await this.chartPoint(from), await this.chartPoint(to)];
    const { mouse } = this.page;
    await mouse.move(...start);
    await mouse.down();
    await mouse.move(...end, { steps: 3 });
    await mouse.up();
  }

  async filter(name: string, value: string): Promise<void> {
    await this.press("Add filter");
    await this.page.getByRole("group", { name, exact: true }).getByRole("button", { name: value }).click();
  }

  async download(format: string, folder: string): Promise<void> {
    await this.press("Download");
    const started = this.page.waitForEvent("download");
    await this.page.getByRole("link", { name: format }).click();
    const download = await started;
    await download.saveAs(`${folder}/${download.suggestedFilename()}`);
  }

  async upload(file: string, service: string, labels = ""): Promise<void> {
    const dialog = this.page.getByRole("dialog", { name: "Upload a file" });
    if (!(await dialog.isVisible())) await this.press("Upload");
    await dialog.getByLabel("File").setInputFiles(file);
    await dialog.getByLabel("Service").fill(service);
    await dialog.getByLabel("Labels").fill(labels);
    await dialog.getByRole("button", { name: "Upload" }).click();
  }

  async signIn(token: string): Promise<void> {
    await this.page.getByLabel("Token").fill(token);
    await this.press("Sign in");
  }
}
