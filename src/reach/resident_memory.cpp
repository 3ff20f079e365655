#include "reach/resident_memory.h"

#include "capture/find.h"
#include "capture/vitals.h"
#include "reach/drivers.h"

namespace hotprobe::reach {

std::optional<profile::ResidentMemory> resident_memory_of(const Target& target) {
  if (target.is_endpoint_only() || !target.command.empty()) return std::nullopt;
  const Result<runtime::Subject> subject = capture::find_subject(all_drivers(), target.name);
  const auto memory = subject ? capture::read_resident_memory(*subject) : Failure(subject.error());
  return memory ? std::optional(*memory) : std::nullopt;
}

}  // namespace hotprobe::reach
