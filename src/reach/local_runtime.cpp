#include "reach/local_runtime.h"

#include <sys/socket.h>

#include "base/text.h"
#include "capture/find.h"
#include "dotnet/live/driver.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "dotnet/runtime/process_view.h"
#include "dotnet/runtime/suspension.h"
#include "reach/drivers.h"
#include "reach/spin_loops.h"

namespace hotprobe::reach {
namespace {

std::shared_ptr<dotnet::runtime::ProcessView> view_of(const std::shared_ptr<runtime::Subject>& subject) {
  return std::make_shared<dotnet::runtime::ProcessView>(
      std::shared_ptr<const target::Process>(subject, &subject->process));
}

}  // namespace

Result<Connection> find_local_runtime(const std::string& name) {
  HP_TRY(runtime::Subject found, capture::find_subject(all_drivers(), name));
  const auto subject = std::make_shared<runtime::Subject>(std::move(found));
  if (dotnet::live::runtime_of(*subject) == nullptr) {
    return fail("process {} runs {}, and this command is for .NET", subject->process.pid(),
                subject->facts().name);
  }
  HP_CHECK(dotnet::runtime::check_not_suspended(subject->process, dotnet::runtime::Resumes::default_port));
  using dotnet::runtime::DiagnosticsPort;
  HP_TRY(DiagnosticsPort port, DiagnosticsPort::find(subject->process, answer_deadline()));
  return Connection{.link = subject,
                    .endpoint = std::make_shared<DiagnosticsPort>(std::move(port)),
                    .description = subject->description(),
                    .view = view_of(subject)};
}

Result<> check_spin_loops(const Connection& target) {
  constexpr int kFirstThatStopsSpins = 10;
  if (!target.view || target.info.major() >= kFirstThatStopsSpins || target.peer().may_be_suspended())
    return {};
  const std::string file = target.view->find_caller_of("SpinWait");
  const auto subject = file.empty() ? fail("no caller") : capture::examine(all_drivers(), target.view->pid());
  if (!subject) return {};
  const std::string method = find_spin_loop(*subject, file.substr(0, file.rfind('.')));
  if (method.empty()) return {};
  return fail_with_fix(
      fmt::format("a suspension could freeze process {}: {} loops around Thread.SpinWait, and before .NET 10 "
                  "the runtime cannot stop such a thread",
                  target.view->pid(), printable(method)),
      "try again when it does not spin, or accept the risk with --force");
}

SeenPeer look_at_peer(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0) return {};
  auto found = capture::examine(all_drivers(), peer.pid);
  if (!found || dotnet::live::runtime_of(*found) == nullptr) return {};
  const auto subject = std::make_shared<runtime::Subject>(std::move(*found));
  return {dotnet::runtime::memory_room(subject->process), view_of(subject)};
}

}  // namespace hotprobe::reach
