// Samples whose stacks are still addresses.
#pragma once

#include <unordered_set>

#include "dotnet/events/rethrows.h"
#include "dotnet/events/stack_namer.h"
#include "dotnet/events/stack_stitcher.h"

namespace hotprobe::dotnet::events {

class SampleQueue {
 public:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;

  static constexpr int64_t kHeaviestSample = int64_t{1} << 50;

  struct Entry {
    profile::Sample sample;  // its `stack` is one of keep_stack(), and its `labels` are the queue's
    ThreadKey thread = 0;
    TypeKey type = kNoType;
    double scale = 1;  // of its weight
    Throw thrown;
  };

  SampleQueue(profile::RecordingBuilder& builder, const CodeMap& code, const Survey* survey)
      : builder_(builder),
        namer_(builder, code, survey),
        live_(survey == nullptr),
        state_by_leaf_(survey != nullptr && survey->states_are_wrong()) {}

  // Valid until flush().
  uint32_t keep_stack(const nettrace::Event& event);
  // The events' stack keys get new meanings.
  void forget_stack_keys();

  std::vector<Entry>& entries() { return entries_; }
  void label_last(const profile::Labels& labels);
  // In entries, with a long stack counting as several.
  size_t load() const { return entries_.size() + addresses_.size() / 8; }

  // For a reading of a file before its samples are taken.
  void learn_root(const nettrace::Event& event, ThreadKey thread, int64_t time_ns);

  // Names the stacks that have come since the last call, for what that loads.
  void look_up_new_stacks();

  // `types` has the name of each TypeKey.
  void flush(std::span<const std::string> types);

 private:
  struct KeptStack {
    uint32_t start = 0;  // in addresses_
    uint32_t size = 0;
    uint32_t process = 0;
    bool may_be_cut = false;
    bool looked_up = false;
    // What it was last named as, and for whom.
    StackNamer::Validity validity{.from_ns = kForEver, .to_ns = kSinceEver};
    profile::StackId named = profile::kEmptyStack;
    ThreadKey thread = 0;
    TypeKey type = kNoType;
    profile::Event event = profile::Event::cpu;
    bool blocks = false;
    bool rethrows = false;
    profile::FrameRef site;  // of a throw
  };

  StackNamer::Validity name_frames(const KeptStack& stack, int64_t time_ns);
  profile::StackId named_stack(const Entry& entry, std::span<const std::string> types);
  void end_at_thrower(const Entry& entry, std::string_view type);
  bool is_rethrow(const Entry& entry) const;
  void drop_repeated_throws(std::span<const std::string> types);
  int64_t scaled_weight(const Entry& entry);

  profile::RecordingBuilder& builder_;
  StackNamer namer_;
  StackStitcher stitcher_;
  Rethrows rethrows_;
  double rounding_ = 0;
  size_t looked_up_ = 0;  // of entries_
  bool live_;
  bool state_by_leaf_;
  std::unordered_map<profile::FrameRef, bool> blocking_;
  std::vector<Entry> entries_;
  std::map<profile::Labels, profile::LabelSetId> label_ids_;
  std::vector<profile::Labels> label_sets_{{}};
  std::vector<uint64_t> addresses_;
  std::vector<KeptStack> stacks_;
  std::vector<uint32_t> by_key_;         // an index into stacks_, plus 1
  std::unordered_set<uint64_t> learnt_;  // thread and stack
  std::unordered_map<TypeKey, profile::FrameRef> type_frames_;
  std::vector<profile::FrameRef> frames_;
};

}  // namespace hotprobe::dotnet::events
