#include "cli/targets/local_runtime.h"

#include <sys/socket.h>

#include "base/text.h"
#include "capture/spin_loops.h"
#include "cli/targets/live_target.h"
#include "dotnet/runtime/diagnostics_port.h"
#include "dotnet/runtime/process_view.h"
#include "dotnet/runtime/suspension.h"

namespace hotprobe::cli {
namespace {

namespace runtime = dotnet::runtime;

std::shared_ptr<runtime::ProcessView> view_of(const std::shared_ptr<capture::Subject>& subject) {
  return std::make_shared<runtime::ProcessView>(
      std::shared_ptr<const target::Process>(subject, &subject->process));
}

}  // namespace

Result<RuntimeTarget> find_local_runtime(const std::string& name) {
  HP_TRY(capture::Subject found, capture::find_subject(name));
  const auto subject = std::make_shared<capture::Subject>(std::move(found));
  if (subject->dotnet() == nullptr) {
    return fail("process {} runs {}, and this command is for .NET", subject->process.pid(),
                subject->runtime_name());
  }
  HP_CHECK(runtime::check_not_suspended(subject->process, runtime::Resumes::default_port));
  using runtime::DiagnosticsPort;
  HP_TRY(DiagnosticsPort port, DiagnosticsPort::find(subject->process, answer_deadline()));
  return RuntimeTarget{.link = subject,
                       .endpoint = std::make_shared<DiagnosticsPort>(std::move(port)),
                       .description = describe(*subject),
                       .view = view_of(subject)};
}

Result<> check_spin_loops(const RuntimeTarget& target) {
  constexpr int kFirstThatStopsSpins = 10;
  if (!target.view || target.info.major() >= kFirstThatStopsSpins || target.peer().may_be_suspended())
    return {};
  const std::string file = target.view->find_caller_of("SpinWait");
  const auto subject = file.empty() ? fail("no caller") : capture::examine(target.view->pid());
  if (!subject) return {};
  const std::string method = capture::find_spin_loop(*subject, file.substr(0, file.rfind('.')));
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
  auto found = capture::examine(peer.pid);
  if (!found || found->dotnet() == nullptr) return {};
  const auto subject = std::make_shared<capture::Subject>(std::move(*found));
  return {runtime::memory_room(subject->process), view_of(subject)};
}

}  // namespace hotprobe::cli
