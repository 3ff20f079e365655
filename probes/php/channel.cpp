#include "channel.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace hotprobe::extension {
namespace {

// Until the reader has found it. There may be many such children.
constexpr uint64_t kRoomOfChild = 8 << 20;

// The first file of the process. It is replaced only where no other thread is left: at the start, and after a
// fork.
wire::Header* first_header = nullptr;
ino_t first_inode = 0;

rlim_t limit_of(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

size_t affordable_chunks() {
  const bool is_limited =
      limit_of(RLIMIT_AS) != RLIM_INFINITY || limit_of(RLIMIT_FSIZE) < wire::chunk_offset(wire::kMaxChunks);
  return is_limited ? wire::kFewestChunks : wire::kMaxChunks;
}

int create_sealed_file(size_t bytes) {
  // Growing a file past this limit would raise SIGXFSZ.
  if (limit_of(RLIMIT_FSIZE) < bytes) return -1;
  const int created = memfd_create(wire::kFileName, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (created < 0) return -1;
  int file = created;
  if (created <= STDERR_FILENO) {  // a daemon is about to reopen these
    file = fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(created);
  }
  if (file < 0 || (fchmod(file, 0600) == 0 && ftruncate(file, static_cast<off_t>(bytes)) == 0 &&
                   fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)) {
    return file;
  }
  ::close(file);
  return -1;
}

}  // namespace

bool Channel::open(wire::Method method) {
  const size_t chunks = affordable_chunks();
  const size_t bytes = wire::chunk_offset(chunks);
  int file = create_sealed_file(bytes);
  struct stat status{};
  void* memory = file < 0 || fstat(file, &status) != 0
                     ? MAP_FAILED
                     : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) {
    if (file >= 0) ::close(file);
    close();
    return false;
  }
  // A core dump would make every page of the ring real.
  madvise(memory, bytes, MADV_DONTDUMP);

  auto* header = static_cast<wire::Header*>(memory);
  header->version = wire::kVersion;
  header->method = method;
  header->writer_thread = kThreadSafe ? static_cast<uint32_t>(syscall(SYS_gettid)) : 0;
  wire::Header* parent = header_ != nullptr ? header_ : first_header;
  if (const uint64_t session = parent != nullptr ? wire::live_session(*parent) : 0; session != 0) {
    const uint64_t share = wire::load(parent->room_bytes) / 4;
    header->settings = parent->settings;
    header->lease_end_ns = wire::load(parent->lease_end_ns);
    header->session = session;
    header->room_bytes = share < kRoomOfChild ? share : kRoomOfChild;
    header->parent_inode = header_ != nullptr ? inode_ : first_inode;
  }
  wire::store(header->magic, wire::kMagic);

  // Under the same number, the program's own descriptors stay as they were, and the reader knows where to
  // look.
  if (still_owns_descriptor() && dup3(file, descriptor_, O_CLOEXEC) >= 0) {
    ::close(file);
    file = descriptor_;
    descriptor_ = -1;
  }
  if (header->parent_inode != 0) __atomic_fetch_add(&parent->forks, 1, __ATOMIC_RELEASE);
  const bool is_first = first_header == nullptr || first_header == header_;
  close();
  if (is_first) {
    first_header = header;
    first_inode = status.st_ino;
  }
  header_ = header;
  chunks_ = chunks;
  take_chunk();
  descriptor_ = file;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  return true;
}

void Channel::take_chunk() {
  const uint64_t read_position = wire::load(header_->read_position);
  uint16_t chunk = 0;
  while (chunk < chunks_ - 1 && chunk_ends_[chunk] > read_position) ++chunk;
  const uint64_t number = position_ / wire::kChunkBytes;
  chunk_ends_[chunk] = (number + 1) * wire::kChunkBytes;
  header_->chunks[number % wire::kMaxChunks] = chunk;
  chunk_ = reinterpret_cast<char*>(header_) + wire::chunk_offset(chunk);
  limit_ = 0;  // the reader may allow less by now
}

void Channel::close_unless_first() {
  if (header_ != first_header) close();
}

void Channel::close() {
  if (header_ != nullptr && header_ == first_header) first_header = nullptr;
  if (header_ != nullptr) munmap(header_, wire::chunk_offset(chunks_));
  if (still_owns_descriptor()) ::close(descriptor_);
  *this = {};
}

void Channel::release_memory() const {
  if (!still_owns_descriptor() || flock(descriptor_, LOCK_EX | LOCK_NB) != 0) return;
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, wire::kHeaderBytes,
            static_cast<off_t>(wire::chunk_offset(chunks_) - wire::kHeaderBytes));
  flock(descriptor_, LOCK_UN);
}

// The program may have closed it, and the number may now be one of its own files.
bool Channel::still_owns_descriptor() const {
  struct stat status{};
  return descriptor_ >= 0 && fstat(descriptor_, &status) == 0 && status.st_dev == device_ &&
         status.st_ino == inode_;
}

}  // namespace hotprobe::extension
