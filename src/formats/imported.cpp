#include "formats/imported.h"

#include <algorithm>

#include "base/clock.h"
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

profile::Note left_out_note(std::string_view what, const std::vector<std::string>& names) {
  constexpr size_t kMaxNames = 64;
  constexpr size_t kLongestName = 100;
  std::string note = fmt::format("{}{}", kLeftOutNote, what);
  for (size_t i = 0; i < std::min(names.size(), kMaxNames); ++i)
    note += (i == 0 ? ": " : ", ") + as_utf8(names[i].substr(0, kLongestName));
  if (names.size() > kMaxNames) note += fmt::format(" and {} more", names.size() - kMaxNames);
  return {std::move(note), profile::NoteKind::left_out};
}

std::optional<int64_t> nanoseconds_in(std::string_view unit) {
  if (unit == "nanoseconds" || unit == "ns") return 1;
  if (unit == "microseconds" || unit == "us") return kMicrosecond;
  if (unit == "milliseconds" || unit == "ms") return kMillisecond;
  if (unit == "seconds" || unit == "s") return kSecond;
  return std::nullopt;
}

Result<> ImportBudget::spend(size_t bytes) {
  spent_bytes_ += bytes;
  if (spent_bytes_ <= kMaxUnpackedBytes) return {};
  return fail("its names, stacks and samples come to more than {}", format_bytes(kMaxUnpackedBytes));
}

Result<FrameId> ImportedProfile::add_frame(Frame frame) {
  HP_CHECK(spend(sizeof(Frame)));
  for (std::string* text :
       {&frame.function, &frame.class_name, &frame.module, &frame.file, &frame.raw_name}) {
    HP_CHECK(spend(text->size()));
    *text = as_utf8(*text);
  }
  if (frame.function.empty()) frame.function = kUnknownName;
  if (frame.kind == FrameKind::unknown) frame.kind = kind_by_name(frame.function);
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

void ImportedProfile::set_process(std::string_view name, uint32_t pid) {
  recording_.processes = {Process{.pid = pid, .command = as_utf8(name)}};
}

Result<ThreadIndex> ImportedProfile::add_thread(std::string_view name, uint32_t os_id) {
  HP_CHECK(spend(2 * sizeof(Thread) + name.size()));
  const auto index = static_cast<ThreadIndex>(recording_.threads.size());
  recording_.threads.push_back({.id = index + 1U, .os_id = os_id, .ns_id = os_id, .name = as_utf8(name)});
  return index;
}

void ImportedProfile::set_lifetimes() {
  for (const Sample& sample : recording_.samples) {
    if (sample.thread == kNoThread) continue;
    Thread& thread = recording_.threads[sample.thread];
    // A wall sample begins at its time, and any other ends there.
    const int64_t start_ns = sample.time_ns - (sample.event == Event::wall ? 0 : sample.weight);
    if (thread.end_ns == 0) thread.start_ns = std::max<int64_t>(start_ns, 0);
    thread.end_ns = start_ns + sample.weight;
    recording_.end_ns = std::max(recording_.end_ns, thread.end_ns);
  }
}

Result<Recording> ImportedProfile::finish() && {
  set_lifetimes();
  recording_.events = events_to_write(recording_, std::nullopt);
  HP_CHECK(Validator().check(recording_));
  return std::move(recording_);
}

}  // namespace hotprobe::formats
