#include "cli/targets/local_runtime.h"

#include <sys/socket.h>

#include "cli/targets/live_target.h"
#include "dotnet/runtime/diagnostics_port.h"

namespace hotprobe::cli {

Result<RuntimeTarget> find_local_runtime(const std::string& name) {
  HP_TRY(capture::Subject found, capture::find_subject(name));
  const auto subject = std::make_shared<capture::Subject>(std::move(found));
  if (subject->dotnet() == nullptr) {
    return fail("process {} runs {}, and this command is for .NET", subject->process.pid(),
                subject->runtime_name());
  }
  using dotnet::runtime::DiagnosticsPort;
  HP_TRY(DiagnosticsPort port, DiagnosticsPort::find(subject->process, answer_deadline()));
  return RuntimeTarget{.link = subject,
                       .endpoint = std::make_shared<DiagnosticsPort>(std::move(port)),
                       .description = describe(*subject)};
}

std::optional<dotnet::ipc::MemoryRoom> memory_of_peer(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0)
    return std::nullopt;
  const auto subject = capture::examine(peer.pid);
  if (!subject) return std::nullopt;
  return dotnet::runtime::memory_room(subject->process);
}

}  // namespace hotprobe::cli
