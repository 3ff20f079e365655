#include "server/clickhouse/dictionary.h"

#include <ranges>
#include <unordered_set>

#include "profile/validate.h"
#include "server/clickhouse/row_binary.h"
#include "server/clickhouse/schema.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr uint64_t kNoText = 0;
// One more than a valid stack has, for the frame that names its labels.
constexpr size_t kMaxSegments = profile::kMaxStackDepth / kSegmentFrames + 1;

}  // namespace

Result<> Dictionary::read_stacks(std::string_view rows) {
  return read_rows<uint64_t, uint64_t, std::vector<uint64_t>>(
      rows, [&](uint64_t id, uint64_t caller, std::vector<uint64_t>& frames) {
        if (frames.size() <= kSegmentFrames) stacks.try_emplace(id, caller, std::move(frames));
      });
}

Result<> Dictionary::read_texts(std::string_view rows) {
  return read_rows<uint64_t, std::string_view>(
      rows, [&](uint64_t id, std::string_view bytes) { texts.try_emplace(id, bytes); });
}

std::vector<uint64_t> Dictionary::missing_stacks(std::span<const uint64_t> wanted) const {
  std::unordered_set<uint64_t> missing;
  const auto check = [&](uint64_t id) {
    if (id != 0 && !stacks.contains(id)) missing.insert(id);
  };
  for (const uint64_t id : wanted) check(id);
  for (const auto& [id, segment] : stacks) check(segment.caller);
  return {missing.begin(), missing.end()};
}

std::vector<uint64_t> Dictionary::missing_texts(std::span<const uint64_t> wanted) const {
  std::unordered_set<uint64_t> missing(wanted.begin(), wanted.end());
  for (const auto& [id, segment] : stacks) missing.insert(segment.frames.begin(), segment.frames.end());
  std::erase_if(missing, [&](uint64_t id) { return texts.contains(id); });
  return {missing.begin(), missing.end()};
}

profile::FrameId StackCopier::copy_frame(uint64_t id) {
  const auto [known, added] = frames_.try_emplace(id, recording_.frames.size());
  if (!added) return known->second;
  const auto text = dictionary_.texts.find(id);
  profile::Frame frame = text == dictionary_.texts.end() ? profile::Frame{} : decode_frame(text->second);
  if (frame.function.empty())
    frame = {.function = std::string(kMissingName), .kind = profile::FrameKind::synthetic};
  recording_.frames.push_back(std::move(frame));
  return known->second;
}

profile::StackId StackCopier::copy(uint64_t id) {
  std::vector<std::pair<uint64_t, const Dictionary::Segment*>> leaf_first;
  // The bound also ends a cycle, which only a damaged table has.
  while (!stacks_.contains(id) && dictionary_.stacks.contains(id) && leaf_first.size() < kMaxSegments) {
    leaf_first.emplace_back(id, &dictionary_.stacks.at(id));
    id = leaf_first.back().second->caller;
  }
  const auto known = stacks_.find(id);
  profile::StackId stack =
      known != stacks_.end() ? known->second
                             : index_.intern(recording_.stacks, {profile::kEmptyStack, copy_frame(kNoText)});
  for (const auto& [segment_id, segment] : std::views::reverse(leaf_first)) {
    for (const uint64_t frame : segment->frames)
      stack = index_.intern(recording_.stacks, {stack, copy_frame(frame)});
    stacks_[segment_id] = stack;
  }
  return stack;
}

}  // namespace hotprobe::server::clickhouse
