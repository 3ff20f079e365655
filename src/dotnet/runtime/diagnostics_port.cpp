#include "dotnet/runtime/diagnostics_port.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "dotnet/ipc/process.h"
#include "target/cgroup.h"
#include "target/identity.h"
#include "target/procfs.h"
#include "target/threads.h"
#include "target/unix_socket.h"

namespace hotprobe::dotnet::runtime {
namespace {

constexpr size_t kMaxCandidates = 32;
constexpr size_t kMaxListedFiles = 200'000;
constexpr std::string_view kMountFix =
    "give it a writable /tmp and restart it (Kubernetes: an emptyDir volume at /tmp; Docker: --tmpfs /tmp)";

// The length of the folder as the runtime writes it, with its slash.
size_t written_length(const target::Environment& environment) {
  const auto own = environment.find("TMPDIR");
  if (own == environment.end() || own->second.empty()) return 5;
  return own->second.size() + (own->second.ends_with('/') ? 0 : 1);
}

std::string socket_name(const target::Process& process) {
  return fmt::format("dotnet-diagnostic-{}-{}-socket", process.ns_pid(), process.start_ticks());
}

// The key in the name differs from ours in a time namespace, and is 0 if the runtime could not read /proc.
std::vector<std::string> other_names(const target::Process& process, const Fd& folder,
                                     const std::string& tried) {
  const std::string prefix = fmt::format("dotnet-diagnostic-{}-", process.ns_pid());
  auto names = list_folder_at(folder.get(), ".", kMaxListedFiles).value_or(std::vector<std::string>());
  std::erase_if(names, [&](const std::string& name) { return !name.starts_with(prefix) || name == tried; });
  if (names.size() > kMaxCandidates) names.resize(kMaxCandidates);
  return names;
}

bool is_read_only(const Fd& folder) {
  struct statvfs status{};
  return fstatvfs(folder.get(), &status) == 0 && (status.f_flag & ST_RDONLY) != 0;
}

Failure explain_absence(const target::Process& process, const target::Environment& environment,
                        const std::string& folder_path, const Result<Fd>& folder, const Error& attempt) {
  const auto because = [&](const std::string& cause, std::string_view fix) {
    return fail_with_fix(fmt::format("process {} has no diagnostics socket: {}", process.pid(), cause),
                         std::string(fix), ErrorKind::no_socket);
  };
  if (!process.alive() || attempt.error_number == EACCES) return process.explain(attempt);
  for (const char* name : {"EnableDiagnostics", "EnableDiagnostics_IPC"}) {
    if (const auto setting = switched_off_by(environment, name)) {
      return because("it was started with " + *setting, "restart it without " + *setting);
    }
  }
  if (written_length(environment) + socket_name(process).size() > target::kMaxSocketPath) {
    return because(
        fmt::format("its TMPDIR has {} characters, and a socket's whole path is limited to 108 bytes",
                    written_length(environment) - 1),
        "restart it with a TMPDIR of at most 60 characters");
  }
  if (!folder) return because("its temporary folder is missing (" + folder.error().message + ")", kMountFix);
  if (is_read_only(*folder)) return because(folder_path + " is read-only", kMountFix);
  if (attempt.error_number != ENOENT) {
    return because(fmt::format("in {}, {}", folder_path, attempt.message),
                   "restart it, so that it makes its socket again");
  }
  return because(fmt::format("{}/{} is not there; it was deleted, the folder is not writable for uid {}, or "
                             "runtimeconfig.json turns diagnostics off",
                             folder_path, socket_name(process), process.credentials().uid),
                 kMountFix);
}

std::optional<ipc::MemoryRoom> machine_room() {
  const std::string text = read_file("/proc/meminfo", 1 << 16).value_or("");
  const auto kibibytes = [&](std::string_view key) {
    std::string_view value = target::find_field(text, key);
    return parse_number<uint64_t>(take_word(value));
  };
  const auto available = kibibytes("MemAvailable:");
  const auto total = kibibytes("MemTotal:");
  if (!available || !total) return std::nullopt;
  return ipc::MemoryRoom{*available << 10, *total << 10};
}

}  // namespace

Result<DiagnosticsPort> DiagnosticsPort::find(const target::Process& process, Deadline deadline) {
  HP_TRY(const target::RootFs root, process.root());
  auto environment = process.environment();
  if (!environment) {
    // Without DAC_OVERRIDE only its own user may open that file.
    const target::FileUser user(process.credentials());
    environment = process.environment();
  }
  if (!environment) return Failure(environment.error());

  DiagnosticsPort port(process);
  port.folder_path_ = temporary_folder(process, *environment);
  auto folder = root.locate_folder(port.folder_path_);
  if (!folder) return explain_absence(process, *environment, port.folder_path_, folder, folder.error());

  // Some runtimes cut a path that is too long, and listen on what is left.
  const size_t room = target::kMaxSocketPath - std::min(target::kMaxSocketPath, written_length(*environment));
  port.name_ = socket_name(process).substr(0, room);
  auto connection = target::connect_as(process, *folder, port.name_, deadline);
  if (!connection && connection.error().error_number == ETIMEDOUT) return target::no_answer_from(process);
  if (!connection) {
    for (const std::string& name : other_names(process, *folder, port.name_)) {
      if (auto other = target::connect_as(process, *folder, name, Deadline::after(100 * kMillisecond))) {
        connection = std::move(other);
        port.name_ = name;
        break;
      }
    }
  }
  if (!connection)
    return explain_absence(process, *environment, port.folder_path_, folder, connection.error());
  port.folder_ = std::move(*folder);
  port.first_connection_ = std::move(*connection);
  return port;
}

Result<Fd> DiagnosticsPort::connect(Deadline deadline) {
  // The runtime serves nobody else while a connection stays silent, so the first one is used at once.
  if (first_connection_) return std::move(first_connection_);
  auto connection = target::connect_as(*process_, folder_, name_, deadline);
  if (connection) return connection;
  if (connection.error().error_number == ETIMEDOUT) return target::no_answer_from(*process_);
  return process_->explain(connection.error());
}

ipc::Lifeline DiagnosticsPort::lifeline() const {
  return {Fd(openat(folder_.get(), name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)),
          [pid = process_->pid()](const Fd& located) {
            Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
            const sockaddr_un address = target::socket_address(target::path_of(located));
            ucred peer{};
            socklen_t size = sizeof peer;
            const bool is_target = ::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address),
                                             sizeof address) == 0 &&
                                   getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                                   peer.pid == pid;
            return is_target ? std::move(connection) : Fd();
          }};
}

std::optional<ipc::MemoryRoom> DiagnosticsPort::memory() const {
  return memory_room(*process_);
}

Failure DiagnosticsPort::explain(const Error& error) const {
  if (!process_->alive()) return process_->explain(error);
  return error.error_number == ETIMEDOUT ? target::no_answer_from(*process_) : Endpoint::explain(error);
}

std::optional<ipc::MemoryRoom> memory_room(const target::Process& process) {
  const target::Cgroup cgroup(process);
  const auto use = cgroup.memory();
  auto room = machine_room();
  const bool is_limited = use && (!room || use->headroom_bytes() <= room->headroom_bytes);
  if (is_limited) room = ipc::MemoryRoom{use->headroom_bytes(), use->limit_bytes};
  if (!room) return room;
  const auto self = target::Process::open(getpid());
  room->holds_us = self && cgroup.memory_group_holds(is_limited ? use->level : 0, target::Cgroup(*self));
  Fd place = cgroup.open_memory_group();
  if (!place) place.reset(openat(process.folder(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  room->meeting_place = std::make_shared<Fd>(std::move(place));
  return room;
}

// Any answer will do: .NET Core 3.1 answers that it does not know the command.
Result<> DiagnosticsPort::ping(Deadline deadline) {
  HP_TRY(const Fd connection, connect(deadline));
  const auto reply = ipc::exchange(connection.get(), ipc::kProcessInfo, "", deadline);
  if (reply) return {};
  if (reply.error().error_number == ETIMEDOUT) return target::no_answer_from(*process_);
  return process_->explain(reply.error());
}

std::optional<std::string> switched_off_by(const target::Environment& environment, std::string_view name) {
  for (const char* prefix : {"DOTNET_", "COMPlus_"}) {
    const auto found = environment.find(prefix + std::string(name));
    if (found == environment.end()) continue;
    if (parse_number<int>(trim(found->second), 16) != 0) return std::nullopt;
    return found->first + "=0";
  }
  return std::nullopt;
}

std::string temporary_folder(const target::Process& process, const target::Environment& environment) {
  const auto own = environment.find("TMPDIR");
  std::string path = own == environment.end() || own->second.empty() ? "/tmp" : own->second;
  if (!path.starts_with('/')) path = process.read_link("cwd").value_or("") + "/" + path;
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace hotprobe::dotnet::runtime
