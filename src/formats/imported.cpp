#include "formats/imported.h"

#include "base/text.h"
#include "formats/output.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

constexpr size_t kMaxUnpackedBytes = size_t{1} << 30;

// Text that is not UTF-8 is taken as Latin-1, which keeps different names different.
std::string as_utf8(std::string_view bytes) {
  std::string text = valid_utf8(bytes);
  if (text == bytes) return text;
  std::u16string units;
  for (const char byte : bytes) units += static_cast<uint8_t>(byte);
  return utf8_from_utf16(units);
}

FrameKind kind_by_name(std::string_view name) {
  if (name == kUnknownName || name == "[unloaded code]" || name == "[JIT code]") return FrameKind::unknown;
  if (name.starts_with('[') && name.ends_with(']')) return FrameKind::synthetic;
  return name.ends_with("_[k]") ? FrameKind::kernel : FrameKind::native;
}

}  // namespace

Result<> ImportedProfile::spend(size_t bytes) {
  spent_bytes_ += bytes;
  if (spent_bytes_ <= kMaxUnpackedBytes) return {};
  return fail("its names, stacks and samples come to more than {}", format_bytes(kMaxUnpackedBytes));
}

Result<FrameId> ImportedProfile::add_frame(Frame frame) {
  HP_CHECK(spend(sizeof(Frame)));
  for (std::string* text : {&frame.function, &frame.module, &frame.file, &frame.raw_name}) {
    HP_CHECK(spend(text->size()));
    *text = as_utf8(*text);
  }
  if (frame.function.empty()) frame.function = kUnknownName;
  if (frame.kind != FrameKind::stripped) frame.kind = kind_by_name(frame.function);
  return frames_.intern(recording_.frames, frame);
}

Result<StackId> ImportedProfile::add_callee(StackId caller, FrameId frame, size_t depth) {
  if (depth > kMaxStackDepth) return fail("a stack is deeper than {} frames", kMaxStackDepth);
  const size_t known = recording_.stacks.size();
  const StackId stack = stacks_.intern(recording_.stacks, Stack{caller, frame});
  HP_CHECK(spend(stack == known ? 4 * sizeof(Stack) : sizeof(FrameId)));
  return stack;
}

Result<LabelSetId> ImportedProfile::add_labels(
    const std::vector<std::pair<std::string_view, std::string_view>>& labels) {
  Labels set;
  for (const auto& [key, value] : labels) {
    HP_CHECK(spend(sizeof(Labels::value_type) + key.size() + value.size()));
    set[as_utf8(key)] = as_utf8(value);
  }
  const auto [entry, added] = label_sets_.try_emplace(set, label_sets_.size());
  if (added) recording_.label_sets.push_back(std::move(set));
  return entry->second;
}

Result<> ImportedProfile::add_sample(const Sample& sample) {
  if (sample.weight == 0) return {};
  HP_CHECK(spend(sizeof(Sample)));
  recording_.samples.push_back(sample);
  return {};
}

Result<Recording> ImportedProfile::finish() && {
  recording_.events = events_to_write(recording_, std::nullopt);
  HP_CHECK(Validator().check(recording_));
  return std::move(recording_);
}

}  // namespace hotprobe::formats
