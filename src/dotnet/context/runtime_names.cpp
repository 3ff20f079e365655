#include "dotnet/context/runtime_names.h"

#include <algorithm>

#include "arch/instructions.h"
#include "base/bytes.h"

namespace hotprobe::dotnet::context {
namespace {

using profile::FrameKind;

constexpr std::string_view kAllocation = "[allocation]";
constexpr std::string_view kCollection = "[collection]";
constexpr std::string_view kJit = "[JIT]";
constexpr std::string_view kWriteBarrier = "[write barrier]";
constexpr std::string_view kLock = "[lock]";
constexpr std::string_view kJitLibrary = "libclrjit.so";

constexpr size_t kMaxTableBytes = 4 << 20;
constexpr size_t kMaxAnchors = 10'000;
constexpr size_t kHelperBytes = 320;
constexpr uint64_t kPageBytes = 4096;

// By a part of a function's name. The first that fits counts.
constexpr auto kCategories = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"WriteBarrier", kWriteBarrier},
    {"AssignRef", kWriteBarrier},
    {"GCInterface_Collect", kCollection},
    {"Allocat", kAllocation},
    {"HELP_NEW", kAllocation},
    {"HELP_BOX", kAllocation},
    {"ASSIGN_", kWriteBarrier},
    {"RhpNew", kAllocation},
    {"RhNew", kAllocation},
    {"ReliableEnter", kLock},
    {"Monitor_Enter", kLock},
    {"Monitor_TryEnter", kLock},
    {"Monitor_Exit", kLock},
    {"_FastPath", kLock},
    {"Profile32", kJit},
    {"Profile64", kJit},
    {"Patchpoint", kJit},
    {"Exception_Throw", "[exception]"},
    {"IL_Throw", "[exception]"},
});

std::string categorised(std::string name) {
  if (name == "Enter" || name == "Exit") return std::string(kLock);
  for (const auto& [part, category] : kCategories) {
    if (name.contains(part)) return std::string(category);
  }
  const bool is_identifier =
      std::ranges::all_of(name, [](uint8_t c) { return std::isalnum(c) != 0 || c == '_'; });
  return is_identifier && name.size() > 2 ? name : "";
}

}  // namespace

// A quick helper jumps to a slow one when it must.
void RuntimeNames::add_helper(uint64_t address, std::string_view name, int jumps_left) {
  const bool is_copied = !clr_.image().code.contains(address);
  if (is_copied && name == kWriteBarrier && address != 0)
    copied_barriers_ = {address / kPageBytes * kPageBytes, address / kPageBytes * kPageBytes + kPageBytes};
  if (is_copied || anchors_.size() >= kMaxAnchors ||
      !anchors_.try_emplace(address, Anchor{0, std::string(name)}).second)
    return;
  if (jumps_left == 0 || !name.starts_with('[')) return;
  for (const uint64_t target : arch::jump_targets(clr_.memory().bytes(address, kHelperBytes), address)) {
    if (target - address >= kHelperBytes / 8) add_helper(target, name, jumps_left - 1);
  }
}

// One kind of table has a name before each function; another has flags, a function and then its name.
void RuntimeNames::find_named_functions(std::string_view data) {
  constexpr uint64_t kMaxImageBytes = 64 << 20;
  const objects::AddressRange code = clr_.image().code;
  const auto is_text = [&](uint64_t word) {
    return !code.contains(word) && code.start - word < kMaxImageBytes;
  };
  const auto word = [&](size_t index) { return ByteReader(data.substr(8 * index)).read<uint64_t>(); };
  for (size_t at = 2; 8 * (at + 2) <= data.size() && anchors_.size() < kMaxAnchors; ++at) {
    if (!is_text(word(at))) continue;
    if (code.contains(word(at + 1))) {
      anchors_.try_emplace(word(at + 1), word(at));
    } else if (code.contains(word(at - 1)) && !is_text(word(at - 2))) {
      anchors_.try_emplace(word(at - 1), word(at));
    }
  }
}

void RuntimeNames::find_anchors() {
  constexpr int kJumps = 2;
  const objects::Memory& memory = clr_.memory();
  for (const auto& [variable, address] : clr_.image().variables) {
    if (variable.starts_with("Helper."))
      add_helper(clr_.behind_stubs(memory.value(address)), categorised(variable), kJumps);
  }
  const uint64_t symbols = clr_.address_of("AuxiliarySymbols");
  for (uint32_t index = 0;
       index < std::min<size_t>(memory.value<uint32_t>(clr_.address_of("AuxiliarySymbolCount")), kMaxAnchors);
       ++index) {
    const auto [address, name] = memory.value<std::array<uint64_t, 2>>(symbols + 16UL * index);
    add_helper(address, categorised(memory.c_string(name, 128)), kJumps);
  }
  for (const objects::AddressRange& section : clr_.image().data)
    find_named_functions(memory.bytes(section.start, std::min(section.end - section.start, kMaxTableBytes)));
}

std::string RuntimeNames::name_of(uint64_t function) {
  const auto found = anchors_.find(function);
  if (found == anchors_.end()) return "";
  Anchor& anchor = found->second;
  if (anchor.name_address != 0)
    anchor.name = categorised(clr_.memory().c_string(std::exchange(anchor.name_address, 0), 128));
  return anchor.name;
}

std::string RuntimeNames::name_run(const unwind::Walk& walk, std::span<const size_t> run,
                                   std::string_view thread_name, std::optional<bool> in_pause) {
  const auto is_jit = [&](size_t at) { return walk.frames[at]->module == kJitLibrary; };
  const uint64_t entry = walk.places[run.front()].function;
  const bool is_from_method = run.front() > 0 && walk.frames[run.front() - 1]->kind != FrameKind::native &&
                              walk.frames[run.front() - 1]->kind != FrameKind::stripped;
  if (std::ranges::any_of(run, is_jit)) {
    // The same way in also loads the types that a method needs.
    if (is_from_method && entry != 0 && anchors_.size() < kMaxAnchors)
      anchors_.try_emplace(entry, Anchor{0, std::string(kJit)});
    return std::string(kJit);
  }
  if (thread_name.starts_with(".NET Tiered")) return std::string(kJit);
  if (thread_name.starts_with(".NET Server GC") || thread_name.starts_with(".NET BGC") ||
      (is_from_method && in_pause == true))
    return std::string(kCollection);
  for (const size_t at : run) {
    std::string name = name_of(walk.places[at].function);
    if (name == kAllocation && !in_pause && at != run.back()) return "[allocation or collection]";
    if (!name.empty()) return name;
  }
  return "";
}

void RuntimeNames::name(unwind::Walk& walk, std::string_view thread_name, std::optional<bool> in_pause) {
  if (walk.places.empty()) return;
  if (!std::exchange(has_searched_, true)) find_anchors();
  std::vector<size_t> run;
  for (size_t at = walk.places.size(); at-- > 0;) {
    const profile::Frame& frame = *walk.frames[at];
    if (frame.kind == FrameKind::stripped &&
        (frame.module == clr_.image().name || frame.module == kJitLibrary))
      run.insert(run.begin(), at);
    if (frame.kind != FrameKind::stripped && frame.kind != FrameKind::native) break;
  }
  const bool is_in_barrier = copied_barriers_.contains(walk.places.back().ip);
  if (is_in_barrier) run = {walk.places.size() - 1};
  const std::string name = is_in_barrier ? std::string(kWriteBarrier)
                           : run.empty() ? ""
                                         : name_run(walk, run, thread_name, in_pause);
  if (name.empty()) return;

  walk.frames[run.front()] =
      builder_.intern_frame({.function = name, .module = clr_.image().name, .kind = FrameKind::native});
  for (; run.size() > 1; run.pop_back()) {
    walk.frames.erase(walk.frames.begin() + static_cast<ptrdiff_t>(run.back()));
    walk.places.erase(walk.places.begin() + static_cast<ptrdiff_t>(run.back()));
  }
}

}  // namespace hotprobe::dotnet::context
