#include "base/oom.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <tuple>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe {

void be_first_oom_victim() {
  if (const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score)
    std::ignore = write_all(score.get(), "1000");
}

void limit_own_growth(uint64_t bytes) {
  const std::string status = read_file("/proc/self/status", 1 << 16).value_or("");
  constexpr std::string_view kKey = "\nVmData:";
  if (!status.contains(kKey)) return;
  std::string_view rest = std::string_view(status).substr(status.find(kKey) + kKey.size());
  const auto used_kib = parse_number<uint64_t>(take_word(rest));
  rlimit limit{};
  if (!used_kib || getrlimit(RLIMIT_DATA, &limit) != 0) return;
  limit.rlim_cur = std::min<uint64_t>(limit.rlim_cur, (*used_kib << 10) + bytes);
  setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace hotprobe
