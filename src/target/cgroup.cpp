#include "target/cgroup.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "target/cgroup_folders.h"

namespace hotprobe::target {
namespace {

constexpr uint64_t kNoMemoryLimit = uint64_t{1} << 60;

std::optional<uint64_t> read_number(const Fd& group, const char* name) {
  return parse_number<uint64_t>(trim(read_control(group, name)));
}

uint64_t number_field(std::string_view text, std::string_view key) {
  return parse_number<uint64_t>(find_field(text, key)).value_or(0);
}

std::optional<double> read_quota(const Fd& group) {
  auto quota = read_number(group, "cpu.cfs_quota_us");
  auto period = read_number(group, "cpu.cfs_period_us");
  if (!period) {
    const std::string text = read_control(group, "cpu.max");
    std::string_view words = text;
    quota = parse_number<uint64_t>(take_word(words));
    period = parse_number<uint64_t>(take_word(words));
  }
  if (!quota || period.value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

}  // namespace

Cgroup::Cgroup(const Process& process) {
  CgroupFolders folders(process);
  cpu_groups_ = folders.of("cpu");
  memory_groups_ = folders.of("memory");
  pids_groups_ = folders.of("pids");
  freezer_groups_ = folders.of("freezer");

  for (size_t i = 0; i < cpu_groups_.size(); ++i) {
    if (const auto quota = read_quota(cpu_groups_[i]); quota && (!quota_cores_ || *quota < *quota_cores_)) {
      quota_cores_ = quota;
      quota_group_ = i;
    }
  }
  cpu_set_t cpus;
  cpu_count_ = sched_getaffinity(process.pid(), sizeof cpus, &cpus) == 0
                   ? CPU_COUNT(&cpus)
                   : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

double Cgroup::cpu_limit() const {
  return std::min<double>(cpu_count_, quota_cores_.value_or(cpu_count_));
}

Throttling Cgroup::throttling() const {
  if (!quota_cores_) return {};
  const std::string stat = read_control(cpu_groups_[quota_group_], "cpu.stat");
  const uint64_t throttled_ns =
      number_field(stat, "throttled_time") + number_field(stat, "throttled_usec") * 1000;
  return {number_field(stat, "nr_periods"), number_field(stat, "nr_throttled"),
          static_cast<int64_t>(throttled_ns)};
}

std::optional<MemoryUse> Cgroup::memory() const {
  std::optional<MemoryUse> tightest;
  for (size_t level = 0; level < memory_groups_.size(); ++level) {
    const Fd& group = memory_groups_[level];
    const auto v1_limit = read_number(group, "memory.limit_in_bytes");
    // Above memory.high nothing is killed, but the kernel all but stops the group.
    const uint64_t limit = v1_limit ? *v1_limit
                                    : std::min(read_number(group, "memory.max").value_or(kNoMemoryLimit),
                                               read_number(group, "memory.high").value_or(kNoMemoryLimit));
    if (limit >= kNoMemoryLimit) continue;
    const uint64_t used =
        read_number(group, v1_limit ? "memory.usage_in_bytes" : "memory.current").value_or(0);
    const std::string stat = read_control(group, "memory.stat");
    const std::string prefix = v1_limit ? "total_" : "";
    const uint64_t cache = number_field(stat, prefix + "inactive_file") +
                           number_field(stat, prefix + "active_file") +
                           number_field(stat, "slab_reclaimable");
    const MemoryUse use{used - std::min(used, cache), limit, level};
    if (!tightest || use.headroom_bytes() < tightest->headroom_bytes()) tightest = use;
  }
  return tightest;
}

std::optional<uint64_t> Cgroup::oom_kills() const {
  if (memory_groups_.empty()) return std::nullopt;
  const Fd& group = memory_groups_.front();
  return parse_number<uint64_t>(find_field(
      read_control(group, "memory.events") + read_control(group, "memory.oom_control"), "oom_kill"));
}

Fd Cgroup::open_memory_group() const {
  if (memory_groups_.empty()) return {};
  return Fd(openat(memory_groups_.front().get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool Cgroup::memory_group_holds(size_t level, const Cgroup& other) const {
  struct stat ours{};
  if (level >= memory_groups_.size() || fstat(memory_groups_[level].get(), &ours) != 0) return false;
  return std::ranges::any_of(other.memory_groups_, [&](const Fd& group) {
    struct stat theirs{};
    return fstat(group.get(), &theirs) == 0 && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
  });
}

std::optional<uint64_t> Cgroup::spare_tasks() const {
  std::optional<uint64_t> fewest;
  for (const Fd& group : pids_groups_) {
    const auto limit = read_number(group, "pids.max");
    if (!limit) continue;
    const uint64_t spare = *limit - std::min(*limit, read_number(group, "pids.current").value_or(0));
    fewest = std::min(spare, fewest.value_or(spare));
  }
  return fewest;
}

bool Cgroup::frozen() const {
  if (freezer_groups_.empty()) return false;
  const Fd& group = freezer_groups_.front();
  return read_control(group, "freezer.state").starts_with("FR") ||
         number_field(read_control(group, "cgroup.events"), "frozen") == 1;
}

}  // namespace hotprobe::target
