#include "profile/builder.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr size_t kMaxNotesInChunk = 100;
constexpr size_t kMaxLastingNotes = kMaxNotesInChunk / 2;
constexpr size_t kMaxNotesInAll = 1000;
constexpr size_t kMaxFrameBytes = size_t{256} << 20;
constexpr size_t kMaxThreads = 500'000;
constexpr size_t kMaxSpans = 1'000'000;
constexpr size_t kMaxSamplesAndStacks = 8'000'000;

}  // namespace

RecordingBuilder::RecordingBuilder(int64_t start_ns, std::string engine, std::vector<Event> events,
                                   Process process) {
  chunk_.start_ns = start_ns;
  chunk_.engine = std::move(engine);
  chunk_.events = std::move(events);
  chunk_.processes.push_back(std::move(process));
}

FrameRef RecordingBuilder::marker_frame(std::string_view name) {
  return intern_frame({.function = std::string(name), .kind = FrameKind::synthetic});
}

uint32_t RecordingBuilder::add_process(const Process& process) {
  const auto found = std::ranges::find_if(chunk_.processes, [&](const Process& known) {
    return known.pid == process.pid && known.start_ns == process.start_ns;
  });
  if (found != chunk_.processes.end()) return found - chunk_.processes.begin();
  chunk_.processes.push_back(process);
  return chunk_.processes.size() - 1;
}

LabelSetId RecordingBuilder::intern_labels(const Labels& labels) {
  if (labels.empty()) return kNoLabels;
  const auto [entry, is_new] = label_ids_.try_emplace(labels, chunk_.label_sets.size());
  if (is_new) chunk_.label_sets.push_back(labels);
  return entry->second;
}

ContextId RecordingBuilder::intern_contexts(std::span<const Context> outermost_first) {
  ContextId id = kNoContext;
  for (Context context : outermost_first) {
    context.parent = id;
    const auto [entry, is_new] = context_ids_.try_emplace(context, chunk_.contexts.size());
    if (is_new) chunk_.contexts.push_back(std::move(context));
    id = entry->second;
  }
  return id;
}

RecordingBuilder::ThreadKey RecordingBuilder::add_thread(Thread thread) {
  thread.id = ++last_thread_key_;
  keys_by_ns_id_.emplace(thread.ns_id, last_thread_key_);
  threads_[last_thread_key_].thread = std::move(thread);
  return last_thread_key_;
}

Thread* RecordingBuilder::find_thread(ThreadKey key) {
  const auto found = threads_.find(key);
  return found == threads_.end() ? nullptr : &found->second.thread;
}

RecordingBuilder::ThreadKey RecordingBuilder::thread_with_ns_id(uint32_t ns_id) const {
  const auto after = keys_by_ns_id_.upper_bound({ns_id, UINT64_MAX});
  return after != keys_by_ns_id_.begin() && std::prev(after)->first == ns_id ? std::prev(after)->second : 0;
}

void RecordingBuilder::end_thread(ThreadKey key, int64_t time_ns, bool exact) {
  const auto found = threads_.find(key);
  if (found == threads_.end() || found->second.thread.end_exact) return;
  KnownThread& known = found->second;
  close_run(known, time_ns);
  known.run.reset();
  known.thread.end_ns = std::max(time_ns, known.thread.start_ns);
  known.thread.end_exact = exact;
  known.thread.ended = true;
}

void RecordingBuilder::add_sample(Event event, ThreadKey thread, int64_t time_ns, int64_t weight,
                                  std::span<const FrameRef> root_first, const Tags& tags) {
  const auto found = threads_.find(thread);
  chunk_.samples.push_back({.time_ns = time_ns,
                            .weight = weight,
                            .thread = found == threads_.end() ? kNoThread : index_of(found->second),
                            .stack = intern_stack(root_first),
                            .labels = intern_labels(tags.labels),
                            .event = event,
                            .state = event == Event::cpu ? ThreadState::running : ThreadState::unknown,
                            .context = intern_contexts(tags.contexts)});
  ++closed_samples_;
}

void RecordingBuilder::add_sample(ThreadKey thread, Sample sample) {
  const auto found = threads_.find(thread);
  sample.thread = found == threads_.end() ? kNoThread : index_of(found->second);
  chunk_.samples.push_back(sample);
  closed_samples_ += sample.count;
}

void RecordingBuilder::observe_wall(ThreadKey thread, int64_t time_ns, std::span<const FrameRef> root_first,
                                    ThreadState state, const Tags& tags) {
  const auto found = threads_.find(thread);
  if (found == threads_.end() || found->second.thread.ended) return;
  KnownThread& known = found->second;
  if (known.run && known.run->state == state && known.run->tags == tags &&
      std::ranges::equal(known.run->frames, root_first))
    return;
  close_run(known, time_ns);
  const int64_t start_ns =
      known.run ? known.run->start_ns : std::max(time_ns, std::min(chunk_.start_ns, left_over_from_ns_));
  known.run = WallRun{{root_first.begin(), root_first.end()}, state, start_ns, wall_ticks_, tags};
}

void RecordingBuilder::stop_observing(int64_t time_ns) {
  await_observations(std::nullopt);
  for (auto& [key, known] : threads_) {
    close_run(known, time_ns);
    known.run.reset();
  }
}

void RecordingBuilder::add_process_span(std::string_view name, int64_t start_ns, int64_t end_ns) {
  chunk_.spans.push_back({.start_ns = start_ns, .end_ns = end_ns, .name = std::string(name)});
}

void RecordingBuilder::add_span(ThreadKey thread, std::string_view name, int64_t start_ns, int64_t end_ns,
                                const Labels& attributes, std::span<const Context> contexts) {
  const auto found = threads_.find(thread);
  chunk_.spans.push_back({.thread = found == threads_.end() ? kNoThread : index_of(found->second),
                          .start_ns = start_ns,
                          .end_ns = end_ns,
                          .name = valid_utf8(name),
                          .attributes = intern_labels(attributes),
                          .context = intern_contexts(contexts)});
}

void RecordingBuilder::add_loss(std::string_view reason, int64_t start_ns, int64_t end_ns, uint64_t count) {
  if (count == 0) return;
  // Losses of one kind that lie close together share an entry, so that a bad spell cannot fill memory.
  const auto last = std::ranges::find(chunk_.losses.rbegin(), chunk_.losses.rend(), reason, &Loss::reason);
  if (last != chunk_.losses.rend() && start_ns - last->end_ns < kSecond) {
    last->end_ns = std::max(last->end_ns, end_ns);
    last->count += count;
  } else {
    chunk_.losses.push_back({start_ns, end_ns, std::string(reason), count});
  }
}

void RecordingBuilder::add_note(std::string text, NoteKind kind) {
  text = valid_utf8(text);
  if (std::ranges::count(chunk_.notes, text, &Note::text) > 0) return;
  if (all_notes_.size() < kMaxNotesInAll && std::ranges::count(all_notes_, text) == 0)
    all_notes_.push_back(text);
  // An error is made from the reason for an unconfirmed clean-up, so there is always room for that.
  if (chunk_.notes.size() < kMaxNotesInChunk || kind == NoteKind::unconfirmed_cleanup) {
    chunk_.notes.push_back({std::move(text), kind});
  } else {
    notes_left_out_.insert(std::hash<std::string>()(text));
  }
}

void RecordingBuilder::add_lasting_note(std::string text, NoteKind kind) {
  text = valid_utf8(text);
  if (lasting_notes_.size() < kMaxLastingNotes && std::ranges::count(lasting_notes_, text, &Note::text) == 0)
    lasting_notes_.push_back({text, kind});
  add_note(std::move(text), kind);
}

std::vector<std::string> RecordingBuilder::take_new_notes() {
  const auto taken = static_cast<ptrdiff_t>(std::exchange(notes_taken_, all_notes_.size()));
  return {all_notes_.begin() + taken, all_notes_.end()};
}

bool RecordingBuilder::is_overfull() const {
  return frames_.bytes() > kMaxFrameBytes || threads_.size() > kMaxThreads ||
         chunk_.spans.size() > kMaxSpans ||
         chunk_.samples.size() + chunk_.stacks.size() > kMaxSamplesAndStacks;
}

uint64_t RecordingBuilder::samples_so_far() const {
  uint64_t count = closed_samples_;
  for (const auto& [key, known] : threads_) count += known.run ? wall_ticks_ - known.run->first_tick : 0;
  return count;
}

Recording RecordingBuilder::cut(int64_t time_ns) {
  left_over_from_ns_ = std::max(observed_until(time_ns), std::min(chunk_.start_ns, left_over_from_ns_));
  for (auto& [key, known] : threads_) {
    close_run(known, left_over_from_ns_);
    if (!known.thread.ended) known.thread.end_ns = std::max(time_ns, known.thread.start_ns);
    known.thread.name = valid_utf8(known.thread.name);
    const ThreadIndex index = index_of(known);
    chunk_.threads[index] = known.thread;
    known.index = kNoThread;
  }
  // An ended thread is kept a little longer, because its last samples may still wait for their names.
  std::erase_if(threads_, [&](const auto& entry) {
    const Thread& thread = entry.second.thread;
    const bool is_over = thread.ended && thread.end_ns < time_ns - kSecond;
    if (is_over) keys_by_ns_id_.erase({thread.ns_id, entry.first});
    return is_over;
  });
  if (const size_t left_out = std::exchange(notes_left_out_, {}).size(); left_out > 0)
    chunk_.notes.emplace_back(fmt::format("further notes are left out: {}", left_out));

  chunk_.end_ns = time_ns;
  Recording next{
      .start_ns = time_ns, .engine = chunk_.engine, .events = chunk_.events, .processes = carry_processes()};
  next.notes = lasting_notes_;
  label_ids_.clear();
  context_ids_.clear();
  stack_index_ = {};
  frames_.start_chunk();
  return std::exchange(chunk_, std::move(next));
}

// The first, and those that still have a thread.
std::vector<Process> RecordingBuilder::carry_processes() {
  std::vector<Process> carried{chunk_.processes.front()};
  std::map<uint32_t, uint32_t> new_indexes{{0, 0}};
  for (auto& [key, known] : threads_) {
    const auto [entry, is_new] = new_indexes.try_emplace(known.thread.process, carried.size());
    if (is_new) carried.push_back(chunk_.processes[known.thread.process]);
    known.thread.process = entry->second;
  }
  return carried;
}

ThreadIndex RecordingBuilder::index_of(KnownThread& known) {
  if (known.index == kNoThread) {
    known.index = chunk_.threads.size();
    chunk_.threads.emplace_back();
  }
  return known.index;
}

StackId RecordingBuilder::intern_stack(std::span<const FrameRef> root_first) {
  StackId stack = kEmptyStack;
  for (const FrameRef& frame : root_first) {
    if (!frame->id_in_chunk) {
      frame->id_in_chunk = chunk_.frames.size();
      chunk_.frames.push_back(static_cast<const Frame&>(*frame));
    }
    stack = stack_index_.intern(chunk_.stacks, Stack{stack, *frame->id_in_chunk});
  }
  return stack;
}

// Writes the run up to `time_ns` as one sample, and lets it go on from there.
void RecordingBuilder::close_run(KnownThread& known, int64_t time_ns) {
  if (!known.run) return;
  WallRun& run = *known.run;
  const int64_t weight = std::max<int64_t>(0, time_ns - run.start_ns);
  const auto count = static_cast<uint32_t>(wall_ticks_ - run.first_tick);
  if (weight == 0 && count == 0) return;
  chunk_.samples.push_back({.time_ns = run.start_ns,
                            .weight = weight,
                            .thread = index_of(known),
                            .stack = intern_stack(run.frames),
                            .count = count,
                            .labels = intern_labels(run.tags.labels),
                            .event = Event::wall,
                            .state = run.state,
                            .context = intern_contexts(run.tags.contexts)});
  closed_samples_ += count;
  run.start_ns += weight;
  run.first_tick = wall_ticks_;
}

}  // namespace hotprobe::profile
