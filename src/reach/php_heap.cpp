#include "reach/php_heap.h"

#include "base/messages.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "capture/find.h"
#include "php/driver.h"
#include "php/heap_taking.h"
#include "reach/drivers.h"

namespace hotprobe::reach {

Result<std::optional<NamedHeap>> take_php_heap(const Target& target, const HeapRequest& request,
                                               const Listener<HeapRequest>& answer,
                                               dotnet::heap::Pause& pause) {
  if (target.is_endpoint_only() || !target.command.empty()) return std::nullopt;
  const Result<runtime::Subject> subject = capture::find_subject(all_drivers(), target.name);
  const php::Runtime* runtime = subject ? php::runtime_of(*subject) : nullptr;
  if (runtime == nullptr) return std::nullopt;
  HP_CHECK(answer(Reached{subject->description()}));
  const php::HeapOptions options{request.force, request.timeout_ns, stop_requested, print_notice};
  HP_TRY(php::TakenHeap taken,
         php::take_heap(subject->process, *runtime, subject->is_master(), options, pause.duration_ns));
  return NamedHeap{
      std::move(taken.graph),
      subject->description() + (taken.worker.empty() ? "" : ", worker " + printable(taken.worker)),
      subject->short_name(), subject->process.pid()};
}

}  // namespace hotprobe::reach
