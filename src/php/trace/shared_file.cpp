#include "php/trace/shared_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "php/trace/decoder.h"
#include "php/trace/extension.h"

namespace hotprobe::php::trace {

namespace protocol = wire::php;

namespace {

constexpr size_t kMaxDescriptors = 65536;
// These keep their memory, because new pages cost the process time. Later ones are only for bursts.
constexpr size_t kKeptChunks = 32;

Result<> check_method(protocol::Method method) {
  switch (method) {
    case protocol::Method::execute_hooks:
    case protocol::Method::observer:
      return {};
    case protocol::Method::jit_without_observer:
      return fail_with_fix(
          "the extension refuses to trace: the JIT can run, which is safe only from PHP 8.2 on",
          "set opcache.jit=disable in php.ini and restart PHP, or upgrade it");
    case protocol::Method::threads_without_observer:
      return fail_with_fix(
          "the extension refuses to trace: this PHP is thread-safe (ZTS), which is safe only from PHP 8.2 on",
          "upgrade PHP, or use a build without ZTS");
    case protocol::Method::loaded_late:
      return fail_with_fix("the extension refuses to trace: it was loaded after PHP had started",
                           "load it from php.ini, not with dl() or in a pool's settings");
  }
  return fail("the extension's file is damaged");
}

}  // namespace

Result<std::vector<FileLocation>> locate_files(const target::Process& process) {
  const auto numbers = list_folder_at(process.folder(), "fd", kMaxDescriptors);
  if (!numbers) return process.explain(numbers.error());
  const std::string wanted = fmt::format("/memfd:{} (deleted)", protocol::kFileName);
  std::vector<FileLocation> files;
  for (const std::string& number : *numbers) {
    const std::string path = "fd/" + number;
    struct stat status{};
    if (process.read_link(path).value_or("") == wanted &&
        fstatat(process.folder(), path.c_str(), &status, 0) == 0)
      files.push_back({path, status.st_ino});
  }
  return files;
}

bool is_still_there(const target::Process& process, const FileLocation& location) {
  struct stat status{};
  return fstatat(process.folder(), location.path.c_str(), &status, 0) == 0 && status.st_ino == location.inode;
}

Result<std::unique_ptr<SharedFile>> SharedFile::open(const target::Process& process,
                                                     const FileLocation& location) {
  // By now the descriptor may be a device or a pipe, for which opening alone has effects.
  const Fd handle(openat(process.folder(), location.path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  struct statfs system{};
  if (!handle || fstatfs(handle.get(), &system) != 0) return fail_errno("cannot open the extension's file");
  if (system.f_type != TMPFS_MAGIC || fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail("the extension's file is not a memory file");
  if (status.st_ino != location.inode) return fail_with_code(ENOENT, "the extension's file was replaced");
  Fd file(::open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
  if (!file) return fail_errno("cannot open the extension's file");
  return adopt(std::move(file));
}

Result<std::unique_ptr<SharedFile>> SharedFile::adopt(Fd file) {
  // Without the seal, the process could crash us by truncating what we have mapped.
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) return fail("the extension's file is not sealed");
  const std::string start = read_range(file.get(), 0, 16).value_or("");
  ByteReader reader(start);
  if (reader.read<uint64_t>() != protocol::kMagic)
    return fail_with_code(ENOENT, "the extension's file is not ready");
  if (const auto version = reader.read<uint32_t>(); version != protocol::kVersion) {
    return fail_with_fix(
        fmt::format("the extension speaks version {} of the trace format, and this hotprobe version {}",
                    version, protocol::kVersion),
        fmt::format("build and install the extension of this hotprobe: {}", kBuildExtension));
  }
  std::unique_ptr<SharedFile> shared(new SharedFile);
  HP_CHECK(check_method(reader.read<protocol::Method>()));
  struct stat status{};
  const size_t bytes = fstat(file.get(), &status) == 0 ? status.st_size : 0;
  shared->chunks_ =
      bytes == protocol::chunk_offset(protocol::kMaxChunks) ? protocol::kMaxChunks : protocol::kFewestChunks;
  if (bytes != protocol::chunk_offset(shared->chunks_))
    return fail("the extension's file has the wrong size");

  // The ring is copied with pread(), so that a large pool does not fill our address space.
  void* header = mmap(nullptr, protocol::kHeaderBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (header == MAP_FAILED) return fail_errno("cannot map the extension's file");
  shared->header_ = static_cast<protocol::Header*>(header);
  shared->file_ = std::move(file);
  return shared;
}

SharedFile::~SharedFile() {
  if (ours_) {
    switch_off();
    free_chunks(0, chunks_);
  }
  if (header_ != nullptr) munmap(header_, protocol::kHeaderBytes);
}

void SharedFile::free_chunks(size_t first, size_t end) {
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(protocol::chunk_offset(first)),
            static_cast<off_t>(protocol::chunk_offset(end) - protocol::chunk_offset(first)));
}

uint64_t SharedFile::unread_bytes() const {
  const uint64_t read_position = protocol::load(header_->read_position);
  return std::min(protocol::load(header_->write_position) - read_position, protocol::capacity_of(chunks_));
}

Result<> SharedFile::lock() {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) return fail_errno("cannot lock the extension's file");
  ours_ = true;
  return {};
}

void SharedFile::switch_on(uint64_t session, const protocol::Settings& settings) {
  // A child that inherited our switch has been writing for us from its start.
  if (protocol::load(header_->session) != session) {
    position_ = protocol::load(header_->write_position);
    dropped_before_ = dropped_calls();
    deep_stacks_before_ = protocol::load(header_->deep_stacks);
    protocol::store(header_->read_position, position_);
    lost_secrets_before_ = protocol::load(header_->lost_secrets);
    forks_before_ = protocol::load(header_->forks);
    header_->settings = settings;
  } else {
    parent_inode_ = header_->parent_inode;
  }
  protocol::store(header_->lease_end_ns, protocol::now_ns(CLOCK_REALTIME) + protocol::kLeaseNs);
  protocol::store(header_->session, session);
  protocol::ring_doorbell(*header_);
}

bool SharedFile::renew_lease() {
  const bool was_live = protocol::live_session(*header_) != 0;
  protocol::store(header_->lease_end_ns, protocol::now_ns(CLOCK_REALTIME) + protocol::kLeaseNs);
  protocol::ring_doorbell(*header_);
  return was_live;
}

void SharedFile::switch_off() {
  protocol::store(header_->session, uint64_t{0});
  protocol::ring_doorbell(*header_);
}

std::optional<std::string> SharedFile::take(size_t most_bytes) {
  const uint64_t waiting = protocol::load(header_->write_position) - position_;
  if (waiting == 0) return "";
  const size_t chunk =
      protocol::load(header_->chunks[position_ / protocol::kChunkBytes % protocol::kMaxChunks]);
  if (waiting > protocol::capacity_of(chunks_) || chunk >= chunks_) return std::nullopt;
  const size_t offset = position_ % protocol::kChunkBytes;
  const size_t to_end = protocol::kChunkBytes - offset;
  const size_t size = std::min(waiting, std::min(most_bytes, to_end) + protocol::kMaxRecordBytes);
  Result<std::string> records = read_range(file_.get(), protocol::chunk_offset(chunk) + offset, size);
  const size_t whole = records ? size_of_whole_records(*records, to_end).value_or(0) : 0;
  if (whole == 0) return std::nullopt;  // only whole records are ever published
  // Before the process learns that it may use the chunk again.
  const size_t kept = std::min(kKeptChunks, protocol::load(header_->room_bytes) / protocol::kChunkBytes + 1);
  if (whole >= to_end && chunk >= kept) free_chunks(chunk, chunk + 1);
  position_ += whole;
  protocol::store(header_->read_position, position_);
  records->resize(whole);
  return std::move(*records);
}

}  // namespace hotprobe::php::trace
