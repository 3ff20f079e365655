#include "agent/tally.h"

#include <sys/mman.h>
#include <unistd.h>

#include <tuple>

namespace hotprobe::agent {

Result<Tally> Tally::create() {
  Fd file(memfd_create("hotprobe-tally", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  return Tally(std::move(file));
}

void Tally::set(uint64_t number) const {
  std::ignore = pwrite(file_.get(), &number, sizeof(number), 0);
}

uint64_t Tally::get() const {
  uint64_t number = 0;
  return pread(file_.get(), &number, sizeof(number), 0) == sizeof(number) ? number : 0;
}

}  // namespace hotprobe::agent
