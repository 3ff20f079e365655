#include "clr/own_memory.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "clr/os.h"

namespace hotprobe::probe::own_memory {
namespace {

constinit long file = -1;

}  // namespace

size_t read(uint64_t address, void* bytes, size_t size) {
  // The file comes first, since seccomp filters refuse the call. A process that is not dumpable has no
  // choice.
  if (file < 0) file = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
  const iovec to{bytes, size};
  const iovec from{reinterpret_cast<void*>(address), size};
  const long count = file >= 0 ? system_call(SYS_pread64, file, bytes, size, address)
                               : system_call(SYS_process_vm_readv, current_thread(), &to, 1, &from, 1, 0);
  return count > 0 ? count : 0;
}

void close() {
  if (file >= 0) system_call(SYS_close, file);
  file = -1;
}

}  // namespace hotprobe::probe::own_memory
