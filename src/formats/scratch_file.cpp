#include "formats/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include "base/environment.h"

namespace hotprobe::formats {

Result<Fd> open_scratch_file() {
  const std::string folder = temporary_folder();
  std::string path = folder + "/hotprobe-XXXXXX";
  Fd fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) return fail_errno("cannot make a temporary file in {}", folder);
  unlink(path.c_str());
  return fd;
}

}  // namespace hotprobe::formats
