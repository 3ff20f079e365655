import { decodePage } from "./decode";

function embeddedBytes(): Uint8Array<ArrayBuffer> {
  const text = document.getElementById("payload")?.textContent ?? "";
  // Many times faster, but only browsers since 2025 have it.
  const { fromBase64 } = Uint8Array as { fromBase64?: (text: string) => Uint8Array<ArrayBuffer> };
  if (fromBase64) return fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

async function fetchedBytes(address: string): Promise<Uint8Array<ArrayBuffer>> {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

async function inflate(compressed: Uint8Array<ArrayBuffer>): Promise<Uint8Array> {
  const source = new ReadableStream<BufferSource>({
    start(controller) {
      controller.enqueue(compressed);
      controller.close();
    },
  });
  const inflated = source.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}

/** From `address` when a server shows the viewer, else from the page itself. */
export async function loadPage(address: string | undefined): Promise<ReturnType<typeof decodePage>> {
  if (address !== undefined) return decodePage(await inflate(await fetchedBytes(address)));
  let bytes: Uint8Array;
  try {
    bytes = await inflate(embeddedBytes());
  } catch (cause) {
    throw new Error("the file is cut short or damaged", { cause });
  }
  return decodePage(bytes);
}
