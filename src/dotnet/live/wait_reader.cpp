#include "dotnet/live/wait_reader.h"

#include <algorithm>

#include "dotnet/clr/source_lines.h"
#include "dotnet/context/lock_holders.h"
#include "dotnet/context/pending_awaits.h"
#include "dotnet/objects/locks.h"
#include "target/scheduling.h"

namespace hotprobe::dotnet::live {

Result<std::vector<profile::AwaitedLock>> WaitReader::read_locks(
    const Subject& subject, std::span<const profile::Waiter> waiting) const {
  HP_TRY(const auto clr, objects::Clr::open(subject.process, *runtime_of(subject)));
  objects::Locks locks(*clr);
  std::vector<profile::AwaitedLock> found;
  for (const auto& [thread, frames] : waiting) {
    if (!context::waits_for_lock(frames)) continue;
    const auto position = target::read_position(subject.process, thread.os_id);
    if (!position || !position->blocked) continue;
    const auto lock = locks.find_awaited(
        position->sp, clr->memory().bytes(position->sp, objects::Locks::kStackBytes), thread.ns_id);
    if (!lock) continue;
    auto known = std::ranges::find(found, lock->address, &profile::AwaitedLock::address);
    if (known == found.end())
      known = found.insert(known, {lock->address, lock->is_monitor ? "Monitor" : "Lock", lock->type_name,
                                   locks.owner_of(*lock, clr->memory())});
    known->waiters.push_back(thread.ns_id);
  }
  return found;
}

Result<profile::Waits> WaitReader::read_awaits(const Subject& subject, bool counts_exactly,
                                               const std::function<bool()>& cancelled) const {
  const std::scoped_lock lock(searching_);
  if (!searched_) {
    HP_TRY(searched_, objects::Clr::open(subject.process, *runtime_of(subject)));
  }
  profile::RecordingBuilder builder(0, "", {}, {});
  return context::find_pending_awaits(*searched_, subject.process,
                                      dotnet::clr::pdbs_of(subject.process, subject.maps, builder), builder,
                                      counts_exactly, cancelled);
}

}  // namespace hotprobe::dotnet::live
