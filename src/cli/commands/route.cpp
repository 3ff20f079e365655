#include <algorithm>
#include <array>

#include "cli/commands/commands.h"
#include "reach/route.h"

namespace hotprobe::cli {

void respell_route_flags(std::vector<std::string>& arguments) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kSpellings{{
      {"-ipcs", "--ipc-server"},
      {"-ipcc", "--ipc-client"},
      {"-tcps", "--tcp-server"},
      {"-tcpc", "--tcp-client"},
      {"-ws", "--web-socket"},
      {"-rt", "--runtime-timeout"},
      {"-fp", "--forward-port"},
      {"-bsig", "--block-signals"},
  }};
  if (arguments.empty() || arguments.front() != "route") return;
  for (std::string& argument : arguments) {
    if (argument == "--") return;
    const size_t end = std::min(argument.find('='), argument.size());
    for (const auto& [theirs, ours] : kSpellings) {
      if (std::string_view(argument).substr(0, end) == theirs) argument.replace(0, end, ours);
    }
  }
}

void add_route_command(CommandLine& command_line) {
  auto arguments = std::make_shared<device::RouteArguments>();
  Command& command = command_line.add(
      "route", "Join .NET's diagnostics tools to a phone or a browser, as dotnet-dsrouter does");
  command.argument(
      "MODE", arguments->mode,
      "android, android-emu, ios or ios-sim; or our role towards the tool and towards the runtime: "
      "server-server, server-client, client-server, client-client, server-websocket, client-websocket");
  command.suggest("MODE",
                  "android android-emu ios ios-sim server-server server-client client-server client-client "
                  "server-websocket client-websocket");
  command.option("--ipc-server", "PATH", arguments->ipc_server,
                 "-ipcs: listen here for tools (default: found by our pid)");
  command.option("--ipc-client", "PATH", arguments->ipc_client,
                 "-ipcc: connect to a tool's --diagnostic-port");
  command.option("--tcp-server", "HOST:PORT", arguments->tcp_server,
                 "-tcps: listen here for runtimes (default: a free port on loopback)");
  command.option("--tcp-client", "HOST:PORT", arguments->tcp_client,
                 "-tcpc: connect to a runtime that listens");
  command.option("--web-socket", "URL", arguments->web_socket,
                 "-ws: listen here (default ws://127.0.0.1:8088/diagnostics)");
  command.option("--runtime-timeout", "TIME", arguments->runtime_timeout,
                 "-rt: give up when there is no runtime for this long");
  command.option("--forward-port", "Android|iOS", arguments->forward_port,
                 "-fp: reach a device through adb or usbmuxd");
  command.option("--device", "SERIAL|UDID", arguments->device, "The device, if there are several");
  command.option("--device-port", "PORT", arguments->device_port, 1, UINT16_MAX,
                 "The app's port on the device");
  command.option("-v,--verbose", "LEVEL", arguments->verbose,
                 "none, critical, error, warning, info (default), debug or trace");
  command.option("--block-signals", "SIGINT;...", arguments->block_signals, "-bsig: ignore these signals");
  command.flag("-i,--info", arguments->info, "Print how to start the app and a tool");
  command.flag("--json", arguments->json, "Print the pid and the addresses as one line of JSON, once ready");
  command.trailing_command(arguments->command);
  command.example(
      "  hotprobe route android -i\n"
      "  hotprobe route server-client -ipcs /tmp/app -tcpc 127.0.0.1:9000 --forward-port iOS\n"
      "  hotprobe route server-websocket -ws ws://127.0.0.1:8088/diagnostics");
  command.run([arguments] { return reach::route(*arguments); });
}

}  // namespace hotprobe::cli
