#include "reach/successor.h"

#include "base/file.h"
#include "capture/find.h"

namespace hotprobe::reach {
namespace {

// A new one may start while the old one is still on its way out.
constexpr int64_t kOverlapNs = 2 * kSecond;

}  // namespace

Successor::Successor(const runtime::Subject& subject)
    : command_(subject.process.command()),
      uid_(subject.process.credentials().uid),
      container_(subject.container),
      folder_(subject.process.read_link("cwd").value_or("")) {}

bool Successor::is_in_same_place(const runtime::Subject& candidate) const {
  const target::Container& other = candidate.container;
  if (!container_.pod_uid.empty()) return other.pod_uid == container_.pod_uid;
  if (!container_.name.empty()) return other.name == container_.name;
  return other.id == container_.id && candidate.process.read_link("cwd").value_or("") == folder_;
}

std::optional<pid_t> Successor::find(runtime::Drivers drivers) const {
  for (const pid_t pid : target::list_pids()) {
    const auto stat = target::parse_stat(read_file(fmt::format("/proc/{}/stat", pid), 4096).value_or(""));
    if (!stat || target::unix_from_boot_ticks(stat->start_ticks) < alive_ns_ - kOverlapNs) continue;
    const Result<runtime::Subject> candidate = capture::examine(drivers, pid);
    if (candidate && candidate->process.command() == command_ &&
        candidate->process.credentials().uid == uid_ && is_in_same_place(*candidate) &&
        candidate->instance->is_ready(*candidate))
      return pid;
  }
  return std::nullopt;
}

}  // namespace hotprobe::reach
