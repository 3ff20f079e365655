#include "cli/targets/runtime_target.h"

#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "base/short_command.h"
#include "base/text.h"
#include "cli/targets/local_runtime.h"
#include "cli/terminal/messages.h"
#include "dotnet/ipc/port.h"

namespace hotprobe::cli {
namespace {

namespace ipc = dotnet::ipc;

constexpr int64_t kUntilStoppedNs = 3650 * (86400 * kSecond);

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

Result<RuntimeTarget> open_port(const std::string& text) {
  HP_TRY(const ipc::PortAddress address, ipc::parse_port_address(text));
  if (address.connect) {
    const auto dial = [path = address.path](Deadline deadline) { return connect_unix(path, deadline); };
    return RuntimeTarget{.endpoint = std::make_shared<PortEndpoint>(
                             std::make_shared<ipc::DialledEndpoint>("the runtime at " + address.path, dial))};
  }
  HP_TRY(const std::shared_ptr<ipc::ReverseEndpoint> port, ipc::listen_on_port(address.path));
  std::error_code ignored;
  print_notice(fmt::format("Waiting for a runtime to connect; start it with DOTNET_DiagnosticPorts={}",
                           std::filesystem::absolute(address.path, ignored).string()));
  if (!port->await_runtime(Deadline::after(kUntilStoppedNs), stop_requested))
    return fail("stopped before a runtime had connected to {}", address.path);
  return RuntimeTarget{.endpoint = std::make_shared<PortEndpoint>(port)};
}

Result<RuntimeTarget> start_command(const RuntimeArguments& arguments, bool json) {
  using dotnet::eventpipe::SuspendedCommand;
  HP_TRY(const std::shared_ptr<SuspendedCommand> command,
         SuspendedCommand::start(arguments.command, {json, arguments.environment}, stop_requested));
  return RuntimeTarget{.command = command, .endpoint = std::make_shared<PortEndpoint>(command)};
}

Result<RuntimeTarget> reach(const RuntimeArguments& arguments, bool json) {
  if (!arguments.port.empty()) return open_port(arguments.port);
  if (!arguments.command.empty()) return start_command(arguments, json);
  const std::string name = arguments.target_name();
  return is_device_target(name) ? open_device_target(arguments) : find_local_runtime(name);
}

std::string describe(const ipc::ProcessInfo& info, const ipc::Endpoint& endpoint) {
  if (info.os.empty()) return printable(endpoint.name());
  std::string_view words = info.command_line;
  const std::string_view program =
      info.entry_assembly.empty() ? base_name(take_word(words)) : std::string_view(info.entry_assembly);
  return printable(valid_utf8(fmt::format("pid {} ({}), .NET{}{} on {}", info.pid, short_command(program),
                                          info.version.empty() ? "" : " ", info.version, info.os)));
}

}  // namespace

Result<> RuntimeTarget::resume() const {
  if (!resumes) return {};
  return ipc::resume(*endpoint, answer_deadline());
}

bool RuntimeTarget::report_command(bool has_ended) const {
  if (!command) return false;
  const auto status = command->exit_status(has_ended ? 5 * kSecond : 0);
  print_notice(status ? "The command " + describe_exit(*status) + "."
                      : "The command still runs, and is now ended with SIGTERM.");
  return status && WIFEXITED(*status);
}

void RuntimeArguments::add_to(Command& to) {
  add_target_to(to);
  add_options_to(to);
}

void RuntimeArguments::add_target_to(Command& to) {
  to.optional_argument("TARGET", name,
                       "A PID, name/NAME, container/ID, android/PACKAGE or ios/DEVICE; or end the line with "
                       "-- COMMAND");
  to.trailing_command(command);
}

void RuntimeArguments::add_spellings_to(Command& to) {
  to.option("-p,--process-id,--pid", "PID", process_id, "The same as the target PID");
  to.option("--name", "NAME", process_name, "The same as the target name/NAME");
}

void RuntimeArguments::add_options_to(Command& to) {
  add_spellings_to(to);
  to.option("--diagnostic-port,--dport", "PATH[,connect]", port,
            "Listen on this socket for a runtime, or connect to it");
  to.flag("--resume-runtime", resume, "Let a suspended runtime start (default true)");
  device.add_to(to);
}

std::string RuntimeArguments::target_name() const {
  if (!process_name.empty()) return "name/" + process_name;
  return process_id.empty() ? name : process_id;
}

bool RuntimeArguments::is_endpoint_only() const {
  return !port.empty() || is_device_target(name);
}

Result<> RuntimeArguments::check() const {
  std::vector<std::string> given;
  if (!name.empty()) given.push_back("the target " + name);
  if (!process_id.empty()) given.push_back("-p " + process_id);
  if (!process_name.empty()) given.push_back("--name " + process_name);
  if (!port.empty()) given.emplace_back("--diagnostic-port");
  if (!command.empty()) given.emplace_back("-- COMMAND");
  if (given.empty()) {
    return fail_usage(
        "name a target: a PID, name/NAME, container/ID, or -- COMMAND (hotprobe ps lists the processes)");
  }
  if (given.size() > 1) return fail_usage("give either {} or {}, not both", given[0], given[1]);
  if (!process_id.empty() && parse_number<int>(trim(process_id)).value_or(0) <= 0)
    return fail_usage("-p takes a process id, not '{}'", process_id);
  if (!port.empty()) HP_CHECK(ipc::parse_port_address(port));
  if (!is_device_target(name) && (!device.serial.empty() || device.port != 0 || !device.timeout.empty()))
    return fail_usage("--device, --device-port and --runtime-timeout go with android/PACKAGE or ios/DEVICE");
  return {};
}

Result<> RuntimeArguments::check_startup() const {
  if (!startup || !command.empty() || is_endpoint_only()) return {};
  return fail_usage(
      "--startup needs a process that has not started: -- COMMAND, --diagnostic-port or a device");
}

Result<RuntimeTarget> RuntimeArguments::resolve(bool json) const {
  HP_CHECK(check());
  HP_TRY(RuntimeTarget target, reach(*this, json));
  HP_TRY(target.info, ipc::query_process(*target.endpoint, answer_deadline()));
  if (target.description.empty()) target.description = describe(target.info, *target.endpoint);
  target.resumes = resume;
  if (const auto behind = std::dynamic_pointer_cast<PortEndpoint>(target.endpoint))
    target.view = behind->view(target.info);
  return target;
}

}  // namespace hotprobe::cli
