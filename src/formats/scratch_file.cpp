#include "formats/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace hotprobe::formats {

Result<Fd> open_scratch_file() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = folder + "/hotprobe-XXXXXX";
  Fd fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) return fail_errno("cannot make a temporary file in {}", folder);
  unlink(path.c_str());
  return fd;
}

}  // namespace hotprobe::formats
