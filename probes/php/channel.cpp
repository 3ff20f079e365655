#include "channel.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace hotprobe::extension {
namespace {

int create_sealed_file() {
  // Growing a file past this limit would raise SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < wire::kFileBytes) return -1;
  const int created = memfd_create(wire::kFileName, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (created < 0) return -1;
  int file = created;
  if (created <= STDERR_FILENO) {  // a daemon is about to reopen these
    file = fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(created);
  }
  if (file < 0 || (fchmod(file, 0600) == 0 && ftruncate(file, wire::kFileBytes) == 0 &&
                   fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)) {
    return file;
  }
  ::close(file);
  return -1;
}

}  // namespace

bool Channel::open(wire::Method method) {
  int file = create_sealed_file();
  struct stat status{};
  void* memory = file < 0 || fstat(file, &status) != 0
                     ? MAP_FAILED
                     : mmap(nullptr, wire::kFileBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) {
    if (file >= 0) ::close(file);
    close();
    return false;
  }
  // A core dump would make every page of the ring real.
  madvise(memory, wire::kFileBytes, MADV_DONTDUMP);

  auto* header = static_cast<wire::Header*>(memory);
  header->version = wire::kVersion;
  header->method = method;
  if (const uint64_t session = header_ != nullptr ? wire::live_session(*header_) : 0; session != 0) {
    header->settings = header_->settings;
    header->lease_end_ns = wire::load(header_->lease_end_ns);
    header->session = session;
  }
  wire::store(header->magic, wire::kMagic);

  // Under the same number, the program's own descriptors stay as they were, and the reader knows where to
  // look.
  if (still_owns_descriptor() && dup3(file, descriptor_, O_CLOEXEC) >= 0) {
    ::close(file);
    file = descriptor_;
    descriptor_ = -1;
  }
  close();
  header_ = header;
  ring_ = static_cast<char*>(memory) + wire::kHeaderBytes;
  descriptor_ = file;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  return true;
}

void Channel::close() {
  if (header_ != nullptr) munmap(header_, wire::kFileBytes);
  if (still_owns_descriptor()) ::close(descriptor_);
  *this = {};
}

void Channel::release_memory() const {
  if (!still_owns_descriptor() || flock(descriptor_, LOCK_EX | LOCK_NB) != 0) return;
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, wire::kHeaderBytes,
            wire::kFileBytes - wire::kHeaderBytes);
  flock(descriptor_, LOCK_UN);
}

// The program may have closed it, and the number may now be one of its own files.
bool Channel::still_owns_descriptor() const {
  struct stat status{};
  return descriptor_ >= 0 && fstat(descriptor_, &status) == 0 && status.st_dev == device_ &&
         status.st_ino == inode_;
}

}  // namespace hotprobe::extension
