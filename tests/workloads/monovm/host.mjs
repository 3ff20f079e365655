// Runs Phone.dll on MonoVM: node host.mjs RUNTIME_FOLDER [COMMAND]...
// Arguments, and then input lines, are commands. Each is answered by "done COMMAND".
//
// DOTNET_DiagnosticPorts is ws://..., as the runtime has it. Or else it is HOST:PORT or the path of a socket, as on
// a phone: the runtime's WebSocket is then a plain connection, which carries the same bytes.
import { EventEmitter } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import readline from "node:readline";

const [runtimeFolder, ...firstCommands] = process.argv.slice(2);
const ADVERTISE_BYTES = 34;
const RETRY_MS = 50;

function socketOptions(address) {
  if (address.startsWith("/")) return { path: address };
  const [host, port] = address.split(":");
  return { host, port: Number(port) };
}

function connections(address) {
  return function connect(use) {
    const socket = net.connect(socketOptions(address), () => use(socket.off("error", retry)));
    const retry = () => setTimeout(connect, RETRY_MS, use);
    socket.once("error", retry);
  };
}

function acceptedConnections(address) {
  const accepted = [];
  const arrivals = new EventEmitter();
  const server = net.createServer((socket) => {
    accepted.push(socket.on("error", () => {}));
    arrivals.emit("socket");
  });
  server.listen(socketOptions(address), () => console.log(`listening ${server.address().port ?? address}`));
  return function accept(use) {
    if (accepted.length > 0) setImmediate(use, accepted.shift());
    else arrivals.once("socket", () => accept(use));
  };
}

function plainSocket(nextConnection, bytesToOmit) {
  return class extends EventTarget {
    static CONNECTING = 0;
    static CLOSED = 3;
    readyState = 0;
    #socket;
    #omit = bytesToOmit;
    #commanded = false;

    constructor() {
      super();
      nextConnection((socket) => this.#open(socket));
    }

    #deliver(bytes) {
      this.#commanded = true;
      const data = { arrayBuffer: async () => Uint8Array.from(bytes).buffer };
      this.dispatchEvent(Object.assign(new Event("message"), { data }));
    }

    #open(socket) {
      this.#socket = socket;
      this.readyState = 1;
      socket.on("data", (bytes) => this.#deliver(bytes));
      socket.on("error", () => {});
      socket.on("close", () => {
        this.readyState = 3;
        // The WebAssembly runtime does not notice a closed connection, but a bad command makes it open the next.
        if (!this.#commanded) this.#deliver(Buffer.from("NOT_A_COMMAND\0\x14\0\0\0\0\0", "latin1"));
      });
      this.dispatchEvent(new Event("open"));
    }

    send(bytes) {
      const omitted = Math.min(this.#omit, bytes.length);
      this.#omit -= omitted;
      this.#socket.write(bytes.subarray(omitted));
    }

    close() {
      this.#commanded = true;
      this.#socket?.end();
    }
  };
}

const variables = Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(DOTNET|MONO)_/.test(name)));
const [address, ...tags] = (variables.DOTNET_DiagnosticPorts ?? "").split(",");
if (address && !address.startsWith("ws://")) {
  globalThis.WebSocket = tags.includes("listen")
    ? plainSocket(acceptedConnections(address), ADVERTISE_BYTES)
    : plainSocket(connections(address), 0);
  variables.DOTNET_DiagnosticPorts = ["ws://plain", ...tags.filter((tag) => tag !== "listen")].join(",");
}

const assembly = (folder, name) => ({ name, virtualPath: name, resolvedUrl: `file://${path.join(folder, name)}` });
const libraries = [
  ...["Collections", "Memory", "Runtime", "Runtime.InteropServices", "Runtime.InteropServices.JavaScript", "Threading"],
  ...["Reflection.Emit", "Reflection.Emit.ILGeneration", "Reflection.Primitives", "Diagnostics.DiagnosticSource"],
  ...["Diagnostics.Tracing", "Collections.Concurrent", "Threading.Thread", "Threading.ThreadPool", "Private.CoreLib"],
];
const { dotnet } = await import(path.join(runtimeFolder, "dotnet.js"));
const runtime = await dotnet
  .withConfig({
    mainAssemblyName: "Phone",
    globalizationMode: "invariant",
    environmentVariables: variables,
    resources: {
      jsModuleNative: [{ name: "dotnet.native.js" }],
      jsModuleRuntime: [{ name: "dotnet.runtime.js" }],
      jsModuleDiagnostics: [{ name: "dotnet.diagnostics.js" }],
      wasmNative: [{ name: "dotnet.native.wasm" }],
      coreAssembly: [
        ...libraries.map((name) => assembly(runtimeFolder, `System.${name}.dll`)),
        assembly(import.meta.dirname, "Phone.dll"),
      ],
    },
  })
  .create();

// "save FILE" copies a file out of the runtime's file system, which is in memory.
async function run(command) {
  const words = command.split(" ");
  if (words[0] === "save") fs.writeFileSync(words[1], runtime.Module.FS.readFile(path.basename(words[1])));
  else await runtime.runMain("Phone", words);
  console.log(`done ${command}`);
}

for (const command of firstCommands) await run(command);
console.log("ready");
for await (const line of readline.createInterface({ input: process.stdin })) await run(line);
process.exit(0);
