#include "formats/chrome_calls.h"

#include "formats/chrome_events.h"
#include "profile/calls.h"

namespace hotprobe::formats {

using namespace profile;

Result<> ChromeCallWriter::add(const Recording& chunk, const Sink& sink) {
  BufferedSink out(sink);
  if (!origin_ns_) {
    origin_ns_ = chunk.start_ns;
    if (!chunk.processes.empty()) pid_ = chunk.processes.front().pid;
    const char* kind = chunk.engine == kSampledCallsEngine ? "sampled calls: " : "calls: ";
    out.write(chrome::kStart);
    out.write(chrome::name_event("process_name", pid_, 0, kind + recording_title(chunk)));
  }
  std::vector<uint64_t> tids;
  for (ThreadIndex index = 0; index < chunk.threads.size(); ++index) {
    const Thread& thread = chunk.threads[index];
    Lane& lane = lanes_[{chunk.processes[thread.process].pid, thread.id}];
    if (lane.tid == 0)
      lane.tid =
          taken_tids_.insert(thread.os_id).second ? thread.os_id : chrome::kFirstMadeUpId + lanes_.size();
    lane.title = thread_title(chunk, index);
    tids.push_back(lane.tid);
  }
  std::vector<std::string> arguments;
  arguments.reserve(chunk.label_sets.size());
  for (const Labels& labels : chunk.label_sets) arguments.push_back(chrome::arguments_of(labels));
  for (const Span& span : chunk.spans) {
    const uint64_t tid = span.thread == kNoThread ? chrome::kFirstMadeUpId : tids[span.thread];
    out.write(",\n");
    out.write(chrome::span_event(span, "call", pid_, tid, *origin_ns_, arguments[span.attributes]));
  }
  return out.finish();
}

Result<> ChromeCallWriter::finish(const Sink& sink) const {
  BufferedSink out(sink);
  for (const auto& [key, lane] : lanes_)
    out.write(",\n" + chrome::name_event("thread_name", pid_, lane.tid, lane.title));
  out.write(chrome::kEnd);
  return out.finish();
}

}  // namespace hotprobe::formats
