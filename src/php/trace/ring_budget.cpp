#include "php/trace/ring_budget.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::php::trace {
namespace {

uint64_t available_bytes() {
  constexpr std::string_view kField = "MemAvailable:";
  const std::string text = read_file("/proc/meminfo", 1 << 16).value_or("");
  const size_t at = text.find(kField);
  std::string_view rest = at == std::string::npos ? "" : std::string_view(text).substr(at + kField.size());
  return parse_number<uint64_t>(take_word(rest)).value_or(UINT64_MAX >> 10) << 10;
}

}  // namespace

uint64_t spare_bytes(const target::Cgroup& cgroup) {
  const auto memory = cgroup.memory();
  return std::min(available_bytes(), memory ? memory->headroom_bytes() : UINT64_MAX) / 4;
}

void RingBudget::add(SharedFile& file, const target::Process& process) {
  const std::string name = process.read("cgroup").value_or("");
  auto group = groups_.find(name);
  if (group == groups_.end()) {
    group = groups_.emplace(name, Group{target::Cgroup(process)}).first;
    group->second.spare_bytes = spare_bytes(group->second.cgroup);
  }
  group->second.files.insert(&file);
  share_out();
}

void RingBudget::remove(SharedFile& file) {
  for (auto& [name, group] : groups_) group.files.erase(&file);
  std::erase_if(groups_, [](const auto& entry) { return entry.second.files.empty(); });
}

void RingBudget::review() {
  for (auto& [name, group] : groups_) group.spare_bytes = spare_bytes(group.cgroup);
  share_out();
}

void RingBudget::share_out() {
  size_t rings = 0;
  for (const auto& [name, group] : groups_) rings += group.files.size();
  const uint64_t wanted = std::max(kUsualBytes, burst_bytes_ / std::max<size_t>(rings, 1));
  for (const auto& [name, group] : groups_) {
    const uint64_t room = std::min(wanted, group.spare_bytes / group.files.size());
    was_short_ |= room < kUsualBytes;
    for (SharedFile* file : group.files) file->allow(room);
  }
}

}  // namespace hotprobe::php::trace
