#include "base/oom.h"

#include <fcntl.h>

#include <tuple>

#include "base/file.h"

namespace hotprobe {

void be_first_oom_victim() {
  if (const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score)
    std::ignore = write_all(score.get(), "1000");
}

}  // namespace hotprobe
