// The frames and stacks of one part, numbered in the order in which they first came.
#pragma once

#include <unordered_map>

#include "profile/interning.h"
#include "server/sqlite/database.h"

namespace hotprobe::server::sqlite {

// All of it, or some consecutive segments.
class Dictionary {
 public:
  // `admit` is told the unpacked size of each segment first, and can end the loading.
  static Result<Dictionary> load(Database& database, int64_t part,
                                 const std::function<Result<>(uint64_t bytes)>& admit = {});

  Result<> add_segment(std::string_view blob);
  Result<std::string> as_segment() const;
  void add_frame(std::string_view bytes);
  void add_stack(profile::Stack stack) { stacks_.push_back(stack); }

  size_t frame_count() const { return frame_ends_.size(); }
  std::string_view frame(profile::FrameId id) const;  // as append_frame() wrote it
  // Entry 0 is the empty stack.
  const std::vector<profile::Stack>& stacks() const { return stacks_; }

 private:
  std::string frame_bytes_;
  std::vector<size_t> frame_ends_;
  std::vector<profile::Stack> stacks_{profile::Stack{}};
};

// Keeps of a frame only a 64-bit hash, so that those of all running services fit into memory.
class DictionaryWriter {
 public:
  static Result<DictionaryWriter> load(Database& database, int64_t part);

  // Stores what is new, and returns the id for each of the recording's stacks. After a rollback the writer
  // must be dropped.
  Result<std::vector<uint64_t>> add(Database& database, const profile::Recording& recording);

  size_t memory_bytes() const { return stacks_.size() * 24 + frame_ids_.size() * 48; }
  // Bounds what a query must load, also for a service that makes up names without end.
  bool is_full() const { return stacks_.size() > 2'000'000 || frame_bytes_ > (64 << 20); }
  // Before compression.
  size_t stored_bytes() const { return frame_bytes_ + stacks_.size() * 4; }

 private:
  Result<> join_loose_segments(Database& database);

  int64_t part_ = 0;
  std::unordered_map<uint64_t, profile::FrameId> frame_ids_;
  profile::FrameId frame_count_ = 0;
  size_t frame_bytes_ = 0;
  std::vector<profile::Stack> stacks_;
  profile::StackIndex stack_ids_;
  int64_t loose_segments_ = 0;
};

// Copies the stacks that are asked for, with their frames, from dictionaries into one Recording.
class StackCopier {
 public:
  // A stack that comes from several dictionaries then gets one id.
  enum class Sources : uint8_t { one, several };
  StackCopier(profile::Recording& into, Sources sources) : into_(into), sources_(sources) {}

  void use(const Dictionary& dictionary);
  Result<profile::StackId> copy(uint64_t id);
  // After the Recording has been emptied. It costs only what had been copied.
  void start_over();

 private:
  profile::FrameId copy_frame(profile::FrameId id);

  profile::Recording& into_;
  Sources sources_;
  const Dictionary* dictionary_ = nullptr;
  std::vector<profile::StackId> stack_places_;  // 0 if not copied
  std::vector<profile::FrameId> frame_places_;  // plus one
  std::vector<profile::StackId> copied_;
  std::vector<profile::StackId> path_;
  profile::FrameIndex frames_;
  profile::StackIndex stacks_;
};

}  // namespace hotprobe::server::sqlite
