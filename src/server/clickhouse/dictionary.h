// The stacks and texts that one answer needs, and how they become those of a Recording.
#pragma once

#include <unordered_map>

#include "base/result.h"
#include "profile/interning.h"

namespace hotprobe::server::clickhouse {

// Stands for what a replica has not received yet, or lost with its disk.
constexpr std::string_view kMissingName = "[missing from the store]";

struct Dictionary {
  struct Segment {
    uint64_t caller = 0;
    std::vector<uint64_t> frames;
  };
  std::unordered_map<uint64_t, Segment> stacks;
  std::unordered_map<uint64_t, std::string> texts;

  // Rows of id, caller and frames; and of id and bytes.
  Result<> read_stacks(std::string_view rows);
  Result<> read_texts(std::string_view rows);

  // Of those wanted and those that the stacks here refer to, the ones that are not here. Each comes once.
  std::vector<uint64_t> missing_stacks(std::span<const uint64_t> wanted) const;
  std::vector<uint64_t> missing_texts(std::span<const uint64_t> wanted) const;
};

// Adds stacks, with their frames, to a recording that has none yet.
class StackCopier {
 public:
  StackCopier(const Dictionary& dictionary, profile::Recording& recording)
      : dictionary_(dictionary), recording_(recording) {}

  profile::StackId copy(uint64_t id);

 private:
  profile::FrameId copy_frame(uint64_t id);

  const Dictionary& dictionary_;
  profile::Recording& recording_;
  profile::StackIndex index_;
  std::unordered_map<uint64_t, profile::StackId> stacks_{{0, profile::kEmptyStack}};
  std::unordered_map<uint64_t, profile::FrameId> frames_;
};

}  // namespace hotprobe::server::clickhouse
