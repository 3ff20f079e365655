#include "target/exit_status.h"

#include <sys/ioctl.h>

#include <array>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

// The kernel's pidfd_info, which our headers are too old to have.
struct PidfdInfo {
  uint64_t mask = 0;
  uint64_t cgroup_id = 0;
  std::array<uint32_t, 11> ids{};
  int32_t exit_code = 0;
};
constexpr auto kGetPidfdInfo = _IOWR(0xFF, 11, PidfdInfo);
constexpr uint64_t kExitInfo = 1 << 3;
constexpr size_t kFieldsToExitCode = 49;  // of stat, from the state on

std::optional<int> status_of_zombie(const Process& process) {
  const std::string stat = process.read("stat").value_or("");
  std::string_view rest = std::string_view(stat).substr(std::min(stat.rfind(')') + 1, stat.size()));
  if (take_word(rest) != "Z") return std::nullopt;
  std::string_view word;
  for (size_t field = 0; field < kFieldsToExitCode; ++field) word = take_word(rest);
  return parse_number<int>(word);
}

}  // namespace

std::optional<int> read_exit_status(const Process& process) {
  if (const auto status = status_of_zombie(process)) return status;
  PidfdInfo info{.mask = kExitInfo};
  if (ioctl(process.exit_fd(), kGetPidfdInfo, &info) != 0 || (info.mask & kExitInfo) == 0)
    return std::nullopt;
  return info.exit_code;
}

std::optional<uint64_t> count_oom_kills() {
  return parse_number<uint64_t>(find_field(read_file("/proc/vmstat", 1 << 20).value_or(""), "oom_kill"));
}

}  // namespace hotprobe::target
