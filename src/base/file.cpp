#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <memory>
#include <random>

#include "base/text.h"

namespace hotprobe {

Result<std::string> read_to_end(int fd, size_t limit) {
  std::string bytes;
  std::array<char, 32768> block;
  for (;;) {
    const ssize_t size = read(fd, block.data(), block.size());
    if (size == 0) return bytes;
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return fail_errno("cannot read");
    bytes.append(block.data(), size);
    if (bytes.size() > limit) return fail_with_code(EFBIG, "more than " + format_bytes(limit));
  }
}

Result<std::string> read_file_at(int folder, const std::string& path, size_t limit) {
  const Fd fd(openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return fail_errno("cannot open {}", path);
  auto bytes = read_to_end(fd.get(), limit);
  if (!bytes) return wrap(bytes.error(), path);
  return bytes;
}

Result<std::string> read_file(const std::string& path, size_t limit) {
  return read_file_at(AT_FDCWD, path, limit);
}

Result<std::string> read_range(int fd, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const ssize_t got = pread(fd, bytes.data() + filled, size - filled, static_cast<off_t>(offset + filled));
    if (got == 0) return fail("the file ends at offset {}", offset + filled);
    if (got < 0 && errno != EINTR) return fail_errno("cannot read at offset {}", offset + filled);
    if (got > 0) filled += got;
  }
  return bytes;
}

Result<std::vector<std::string>> list_folder_at(int folder, const std::string& path, size_t limit) {
  Fd fd(openat(folder, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fd ? fdopendir(fd.get()) : nullptr, closedir);
  if (!stream) return fail_errno("cannot list {}", path);
  fd.release();
  std::vector<std::string> names;
  while (const dirent* entry = names.size() < limit ? readdir(stream.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

std::string random_hex(size_t digits) {
  std::random_device random;
  std::string text;
  while (text.size() < digits) text += fmt::format("{:08x}", random());
  return text.substr(0, digits);
}

Result<AtomicFile> AtomicFile::create(const std::string& path, Readers readers) {
  AtomicFile file;
  file.path_ = path;
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    file.fd_.reset(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.fd_) return fail_errno("cannot write {}", path);
    return file;
  }
  if (!exists && errno == ENAMETOOLONG) return fail_errno("cannot write {}", path);
  if (exists && access(path.c_str(), W_OK) != 0) return fail_errno("cannot write {}", path);

  std::array<char, PATH_MAX> resolved{};
  file.destination_ = exists && realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  const std::string folder = file.destination_.substr(0, file.destination_.rfind('/') + 1);
  const std::string temporary = fmt::format("{}.hotprobe-{}.tmp", folder, random_hex(12));
  const mode_t mode = readers == Readers::owner ? 0600 : exists ? status.st_mode & 0777 : 0666;
#ifdef O_TMPFILE
  // Without a name, not even SIGKILL leaves it behind. Giving it one later takes /proc.
  if (access("/proc/self/fd", F_OK) == 0) {
    file.fd_.reset(open(folder.empty() ? "." : folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode));
  }
#endif
  file.nameless_ = static_cast<bool>(file.fd_);
  if (!file.fd_) file.fd_.reset(open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.fd_) return fail_errno("cannot write {}", path);
  file.temporary_ = temporary;
  return file;
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      destination_(std::move(other.destination_)),
      temporary_(std::exchange(other.temporary_, {})),
      nameless_(other.nameless_),
      fd_(std::move(other.fd_)) {}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

Result<> AtomicFile::write(std::string_view bytes) {
  const auto written = write_all(fd_.get(), bytes);
  if (!written) return fail_with_code(written.error().error_number, "cannot write " + path_);
  return {};
}

Result<> AtomicFile::commit() {
  if (temporary_.empty()) return {};
  const std::string self = fmt::format("/proc/self/fd/{}", fd_.get());
  if (fsync(fd_.get()) != 0 ||
      (nameless_ && linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) ||
      rename(temporary_.c_str(), destination_.c_str()) != 0) {
    return fail_errno("cannot write {}", path_);
  }
  temporary_.clear();
  return {};
}

}  // namespace hotprobe
