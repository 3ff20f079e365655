#include "dotnet/events/stack_namer.h"

#include <algorithm>

namespace hotprobe::dotnet::events {
namespace {

constexpr unsigned kRecentBits = 14;

}  // namespace

StackNamer::Validity StackNamer::name(uint32_t process, std::span<const uint64_t> leaf_first, int64_t time_ns,
                                      std::vector<profile::FrameRef>& root_first) {
  constexpr size_t kDeepest = 2000;
  recent_.resize(size_t{1} << kRecentBits);
  leaf_first = leaf_first.first(std::min(leaf_first.size(), kDeepest));
  root_first.clear();
  Validity validity;
  for (size_t i = leaf_first.size(); i-- > 0;) {
    const uint64_t address = leaf_first[i];
    Named& named = recent_[address * 0x9E3779B97F4A7C15 >> (64 - kRecentBits)];
    if (named.address != address || named.process != process || !named.validity.holds_at(time_ns))
      named = look_up(process, address, time_ns);
    validity = {std::max(validity.from_ns, named.validity.from_ns),
                std::min(validity.to_ns, named.validity.to_ns)};
    if (!root_first.empty() && named.frame == unknown_ && root_first.back() == unknown_) continue;
    root_first.push_back(named.frame);
  }
  if (leaf_first.size() == kDeepest)
    root_first.insert(root_first.begin(), builder_.marker_frame(profile::kTruncatedName));
  return validity;
}

StackNamer::Named StackNamer::look_up(uint32_t process, uint64_t address, int64_t time_ns) {
  const Code* code = nullptr;
  if (survey_ == nullptr || survey_->code_belongs_to(process)) {
    // MonoVM gives some frames as the first address of their code; a call at the very end returns past it.
    code = code_.find(address, time_ns);
    if (code == nullptr) code = code_.find(address - 1, time_ns);
  }
  if (code != nullptr)
    return {address,
            process,
            code_.frame_at(*code, std::max(code->start, address - 1), builder_),
            {code->load_ns, code->end_of_life_ns()}};
  if (auto frame = survey_ != nullptr ? survey_->symbols.frame_at(process, address) : std::nullopt)
    return {address, process, builder_.intern_frame(std::move(*frame)), {}};
  if (!unknown_) unknown_ = builder_.intern_frame({.function = "[unknown]"});
  // Code may come to this place later, or may have been there before.
  constexpr int64_t kUnknownForNs = 1'000'000;
  return {address, process, unknown_, {time_ns, time_ns + kUnknownForNs}};
}

}  // namespace hotprobe::dotnet::events
