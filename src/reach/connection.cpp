#include "reach/connection.h"

#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "base/messages.h"
#include "base/run_length.h"
#include "base/short_command.h"
#include "base/text.h"
#include "dotnet/ipc/port.h"
#include "reach/device.h"
#include "reach/local_runtime.h"

namespace hotprobe::reach {
namespace {

namespace ipc = dotnet::ipc;

// A port does not say which process is behind it, but each connection does.
class PortEndpoint : public ipc::Endpoint {
 public:
  explicit PortEndpoint(std::shared_ptr<ipc::Endpoint> port) : port_(std::move(port)) {}

  Result<Fd> connect(Deadline deadline) override {
    HP_TRY(Fd connection, port_->connect(deadline));
    if (!std::exchange(looked_, true)) peer_ = look_at_peer(connection);
    return connection;
  }
  std::string name() const override { return port_->name(); }
  void tend() override { port_->tend(); }
  ipc::Lifeline lifeline() const override { return port_->lifeline(); }
  std::optional<ipc::MemoryRoom> memory() const override { return peer_.memory; }

  // A router that is itself a .NET process gives another's pid. .NET Core 3.1 gives none.
  std::shared_ptr<ipc::LocalView> view(const ipc::ProcessInfo& info) const {
    const bool is_runtime =
        peer_.view && (info.os.empty() || std::cmp_equal(peer_.view->own_pid(), info.pid));
    return is_runtime ? peer_.view : nullptr;
  }

 private:
  std::shared_ptr<ipc::Endpoint> port_;
  bool looked_ = false;
  SeenPeer peer_;
};

Result<Connection> open_port(const std::string& text) {
  HP_TRY(const ipc::PortAddress address, ipc::parse_port_address(text));
  if (address.connect) {
    const auto dial = [path = address.path](Deadline deadline) { return connect_unix(path, deadline); };
    return Connection{.endpoint = std::make_shared<PortEndpoint>(
                          std::make_shared<ipc::DialledEndpoint>("the runtime at " + address.path, dial))};
  }
  HP_TRY(const std::shared_ptr<ipc::ReverseEndpoint> port, ipc::listen_on_port(address.path));
  std::error_code ignored;
  print_notice(fmt::format("Waiting for a runtime to connect; start it with DOTNET_DiagnosticPorts={}",
                           std::filesystem::absolute(address.path, ignored).string()));
  if (!port->await_runtime(Deadline::after(kUntilStoppedNs), stop_requested))
    return fail("stopped before a runtime had connected to {}", address.path);
  return Connection{.endpoint = std::make_shared<PortEndpoint>(port)};
}

Result<Connection> start_command(const Target& target) {
  using dotnet::eventpipe::SuspendedCommand;
  HP_TRY(const std::shared_ptr<SuspendedCommand> command,
         SuspendedCommand::start(target.command, {target.keeps_stdout_clean}, stop_requested));
  return Connection{.command = command, .endpoint = std::make_shared<PortEndpoint>(command)};
}

Result<Connection> open_endpoint(const Target& target) {
  if (!target.port.empty()) return open_port(target.port);
  if (!target.command.empty()) return start_command(target);
  return target.is_device() ? open_device_target(target) : find_local_runtime(target.name);
}

std::string describe_runtime(const ipc::ProcessInfo& info, const ipc::Endpoint& endpoint) {
  if (info.os.empty()) return printable(endpoint.name());
  std::string_view words = info.command_line;
  const std::string_view program =
      info.entry_assembly.empty() ? base_name(take_word(words)) : std::string_view(info.entry_assembly);
  return printable(valid_utf8(fmt::format("pid {} ({}), .NET{}{} on {}", info.pid, short_command(program),
                                          info.version.empty() ? "" : " ", info.version, info.os)));
}

}  // namespace

Result<> Connection::resume() const {
  if (!resumes) return {};
  return ipc::resume(*endpoint, answer_deadline());
}

bool Connection::report_command(bool has_ended) const {
  if (!command) return false;
  const auto status = command->exit_status(has_ended ? 5 * kSecond : 0);
  tell_end_of_command(status);
  return status && WIFEXITED(*status);
}

void tell_end_of_command(std::optional<int> status) {
  print_notice(status ? "The command " + describe_exit(*status) + "."
                      : "The command still runs, and is now ended with SIGTERM.");
}

Result<Connection> connect(const Target& target) {
  HP_TRY(Connection runtime, open_endpoint(target));
  HP_TRY(runtime.info, ipc::query_process(*runtime.endpoint, answer_deadline()));
  if (runtime.description.empty()) runtime.description = describe_runtime(runtime.info, *runtime.endpoint);
  runtime.resumes = target.resumes;
  if (const auto behind = std::dynamic_pointer_cast<PortEndpoint>(runtime.endpoint))
    runtime.view = behind->view(runtime.info);
  return runtime;
}

}  // namespace hotprobe::reach
