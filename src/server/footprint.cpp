#include "server/footprint.h"

#include "base/text.h"

namespace hotprobe::server {

using namespace profile;

uint64_t bytes_in(const Labels& labels) {
  uint64_t bytes = 0;
  for (const auto& [name, value] : labels) bytes += sizeof(Labels::value_type) + name.size() + value.size();
  return bytes;
}

uint64_t bytes_in_side_tables(const Recording& chunk) {
  uint64_t bytes = sizeof(Recording);
  for (const Process& process : chunk.processes)
    bytes += sizeof(Process) + process.command.size() + bytes_in(process.labels);
  for (const Thread& thread : chunk.threads) bytes += sizeof(Thread) + thread.name.size();
  for (const Span& span : chunk.spans) bytes += sizeof(Span) + span.name.size();
  for (const Counter& counter : chunk.counters) bytes += sizeof(Counter) + counter.name.size();
  for (const Loss& loss : chunk.losses) bytes += sizeof(Loss) + loss.reason.size();
  for (const Labels& labels : chunk.label_sets) bytes += sizeof(Labels) + bytes_in(labels);
  for (const Context& context : chunk.contexts)
    bytes += sizeof context + context.trace_id.size() + context.span_id.size();
  for (const profile::Note& note : chunk.notes) bytes += sizeof note + note.text.size();
  return bytes;
}

Result<> AnswerMeter::update(const Recording& answer) {
  if (answer.stacks.size() > limits_.max_stacks)
    return too_costly(
        fmt::format("more than {} stacks", format_count(static_cast<int64_t>(limits_.max_stacks))));
  uint64_t bytes = (answer.stacks.size() - stacks_) * kBytesOfAnswerStack +
                   (answer.samples.size() - samples_) * kBytesOfAnswerSample;
  stacks_ = answer.stacks.size();
  samples_ = answer.samples.size();
  for (; frames_ < answer.frames.size(); ++frames_)
    bytes += kCopiesInAnswer * answer.frames[frames_].size_bytes();
  return limits_.spend(bytes);
}

}  // namespace hotprobe::server
