#include "clr/own_memory.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "clr/os.h"

namespace hotprobe::probe::own_memory {
namespace {

// The bytes go through a pipe. Seccomp filters refuse process_vm_readv, and /proc/self/mem must not stay open
// for a forked child to inherit. To open that for each copy would give a thread time to leave its call.
constinit std::array<int, 2> pipe_ends{-1, -1};

long put(uint64_t address, size_t size) {
  return system_call(SYS_write, pipe_ends[1], address, size);
}

}  // namespace

size_t read(uint64_t address, void* bytes, size_t size) {
  if (pipe_ends[0] < 0 && system_call(SYS_pipe2, pipe_ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return 0;
  size_t done = 0;
  while (done < size) {
    const uint64_t from = address + done;
    long count = put(from, size - done);
    // A pipe drops the whole of a page that it could fill only in part.
    if (count <= 0) count = put(from, std::min(size - done, kPageBytes - from % kPageBytes));
    if (count <= 0 || system_call(SYS_read, pipe_ends[0], static_cast<char*>(bytes) + done, count) != count)
      break;
    done += count;
  }
  return done;
}

void close() {
  for (int& end : pipe_ends) {
    if (end >= 0) system_call(SYS_close, end);
    end = -1;
  }
}

}  // namespace hotprobe::probe::own_memory
