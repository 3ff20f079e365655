// The threads that a source has met, by the ids under which it meets them. Every live source enters and ends
// its threads here. `State` is what the source itself keeps for each.
#pragma once

#include <map>
#include <utility>

#include "profile/builder.h"

namespace hotprobe::profile {

struct ThreadId {
  uint64_t thread = 0;
  uint32_t process = 0;  // where one source has several
  auto operator<=>(const ThreadId&) const = default;
};

struct ThreadEnding {
  RecordingBuilder::ThreadKey thread = 0;
  int64_t time_ns = 0;
  bool exact = false;
};

template <typename State>
class ThreadRegistry {
 public:
  static constexpr size_t kMaxThreads = 100'000;

  struct Entry : State {
    RecordingBuilder::ThreadKey key = 0;
    int64_t last_seen_ns = 0;
    int64_t ended_ns = 0;
    bool is_borrowed = false;
  };

  explicit ThreadRegistry(RecordingBuilder& builder) : builder_(&builder) {}

  std::map<ThreadId, Entry>& entries() { return entries_; }
  const std::map<ThreadId, Entry>& entries() const { return entries_; }
  bool is_full() const { return entries_.size() >= kMaxThreads; }

  Entry* find(ThreadId id) {
    const auto known = entries_.find(id);
    return known != entries_.end() ? &known->second : nullptr;
  }

  // An id that is used again is a new thread. Null if it is full.
  Entry* add(ThreadId id, Thread thread, State state) {
    if (is_full()) return nullptr;
    const int64_t start_ns = thread.start_ns;
    entries_.erase(id);
    return &entries_.emplace(id, Entry{std::move(state), builder_->add_thread(std::move(thread)), start_ns})
                .first->second;
  }

  // A thread that another source of the recording has entered, and will end. Null if there is none.
  Entry* borrow(ThreadId id) {
    const auto key = is_full() ? 0 : builder_->thread_with_ns_id(id.thread);
    return key != 0 ? &(entries_[id] = {State(), key, 0, 0, true}) : nullptr;
  }

  // Only the first counts. The builder learns of it later, so that samples which still wait can come first.
  void end(Entry& entry, int64_t time_ns, bool exact) {
    if (entry.ended_ns != 0 || entry.is_borrowed) return;
    entry.ended_ns = time_ns;
    endings_.push_back({entry.key, time_ns, exact});
  }

  std::vector<ThreadEnding> take_endings() { return std::exchange(endings_, {}); }

  // For a source none of whose samples wait.
  void pass_on_endings() {
    for (const auto& [thread, time_ns, exact] : take_endings()) builder_->end_thread(thread, time_ns, exact);
  }

  void forget_if(const auto& is_over) {
    std::erase_if(entries_, [&](const auto& pair) { return is_over(pair.second); });
  }

 private:
  RecordingBuilder* builder_;
  std::map<ThreadId, Entry> entries_;
  std::vector<ThreadEnding> endings_;
};

}  // namespace hotprobe::profile
