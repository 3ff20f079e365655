#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "profile/frame_pool.h"
#include "profile/interning.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// What a sample or a span belongs to, beside its thread.
struct Tags {
  Labels labels;
  std::vector<Context> contexts;  // the outermost first; their `parent` is not used
  bool operator==(const Tags&) const = default;
};

// Takes what a source observes and hands it out as a series of self-contained chunks.
class RecordingBuilder {
 public:
  // It stays valid from chunk to chunk, unlike the ids inside a Recording.
  using ThreadKey = uint64_t;

  RecordingBuilder(int64_t start_ns, std::string engine, std::vector<Event> events, Process process);

  FrameRef intern_frame(Frame frame) { return frames_.intern(std::move(frame)); }
  FrameRef marker_frame(std::string_view name);

  // For Thread::process, and valid until the next cut. It stays in the chunks as long as it has a thread.
  uint32_t add_process(const Process& process);
  // Valid until the next cut.
  LabelSetId intern_labels(const Labels& labels);
  ContextId intern_contexts(std::span<const Context> outermost_first);

  ThreadKey add_thread(Thread thread);
  // Null once the thread has ended and its last chunk has been cut.
  Thread* find_thread(ThreadKey key);
  // The newest with this Thread::ns_id that has not been forgotten; 0 if there is none.
  ThreadKey thread_with_ns_id(uint32_t ns_id) const;
  void end_thread(ThreadKey key, int64_t time_ns, bool exact);

  void add_sample(Event event, ThreadKey thread, int64_t time_ns, int64_t weight,
                  std::span<const FrameRef> root_first, const Tags& tags = {});

  // For a source that keeps its own stacks. The id is valid until the next cut.
  StackId intern_stack(std::span<const FrameRef> root_first);
  // Sets the sample's thread.
  void add_sample(ThreadKey thread, Sample sample);

  // From now on the thread is in this stack and state, until it is observed in another or ends.
  void observe_wall(ThreadKey thread, int64_t time_ns, std::span<const FrameRef> root_first,
                    ThreadState state, const Tags& tags = {});
  // Observations from this time on are still to come. Until they do, a cut leaves that time to the next
  // chunk.
  void await_observations(std::optional<int64_t> from_ns) { awaited_from_ns_ = from_ns.value_or(INT64_MAX); }
  // That time, or the earlier one from which observations are awaited.
  int64_t observed_until(int64_t time_ns) const { return std::min(time_ns, awaited_from_ns_); }
  // Nothing is known about any thread from here on.
  void stop_observing(int64_t time_ns);
  // Counts one look at every thread that has been observed.
  void count_wall_tick() { ++wall_ticks_; }

  void add_process_span(std::string_view name, int64_t start_ns, int64_t end_ns);
  // Thread 0 is the whole process.
  void add_span(ThreadKey thread, std::string_view name, int64_t start_ns, int64_t end_ns,
                const Labels& attributes, std::span<const Context> contexts = {});
  void add_loss(std::string_view reason, int64_t start_ns, int64_t end_ns, uint64_t count);
  // About this chunk.
  void add_note(std::string text, NoteKind kind = NoteKind::other);
  // About this chunk and all later ones, each of which may be read alone.
  void add_lasting_note(std::string text, NoteKind kind = NoteKind::other);

  // For the fields that have no function here: usage, cleanup, partial_reason and processes.
  Recording& chunk() { return chunk_; }

  uint64_t samples_so_far() const;
  // Far beyond what a real process gives: a hostile one is feeding us.
  bool is_overfull() const;
  // Those that have come up since the last call. A note that several chunks have comes once.
  std::vector<std::string> take_new_notes();

  // Ends the current chunk and starts the next.
  Recording cut(int64_t time_ns);

 private:
  struct WallRun {
    std::vector<FrameRef> frames;
    ThreadState state = ThreadState::unknown;
    int64_t start_ns = 0;
    uint64_t first_tick = 0;
    Tags tags;
  };
  struct KnownThread {
    Thread thread;
    ThreadIndex index = kNoThread;
    std::optional<WallRun> run;
  };

  ThreadIndex index_of(KnownThread& known);
  std::vector<Process> carry_processes();
  void close_run(KnownThread& known, int64_t time_ns);

  Recording chunk_;
  StackIndex stack_index_;
  std::map<Labels, LabelSetId> label_ids_;
  std::map<Context, ContextId> context_ids_;

  FramePool frames_;
  std::map<ThreadKey, KnownThread> threads_;
  std::set<std::pair<uint32_t, ThreadKey>> keys_by_ns_id_;
  ThreadKey last_thread_key_ = 0;
  std::vector<std::string> all_notes_;
  size_t notes_taken_ = 0;
  std::vector<Note> lasting_notes_;
  std::set<size_t> notes_left_out_;  // of this chunk, as hashes
  int64_t awaited_from_ns_ = INT64_MAX;
  int64_t left_over_from_ns_ = INT64_MAX;  // where the last cut ended the wall samples
  uint64_t wall_ticks_ = 0;
  uint64_t closed_samples_ = 0;
};

}  // namespace hotprobe::profile
