#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace hotprobe {

// Reads to the end, and fails with EFBIG past `limit` bytes.
Result<std::string> read_to_end(int fd, size_t limit);
Result<std::string> read_file_at(int folder, const std::string& path, size_t limit);
Result<std::string> read_file(const std::string& path, size_t limit);

// Exactly `size` bytes; the caller bounds `size`.
Result<std::string> read_range(int fd, uint64_t offset, size_t size);

// The first `limit` names, without "." and "..".
Result<std::vector<std::string>> list_folder_at(int folder, const std::string& path, size_t limit = 1 << 22);

// Random lower-case hex digits, for file names that nobody can guess.
std::string random_hex(size_t digits);

// Writes beside `path`, and replaces it in one step on commit(). Without commit() nothing is left. A path
// that is a device or a pipe, such as /dev/stdout, is written in place; a symbolic link is followed.
class AtomicFile {
 public:
  // `owner` is for a file that can hold secrets: it gets mode 0600, also if it replaces a more open one.
  enum class Readers : uint8_t { by_umask, owner };
  static Result<AtomicFile> create(const std::string& path, Readers readers = Readers::by_umask);
  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  const std::string& path() const { return path_; }
  int fd() const { return fd_.get(); }
  Result<> write(std::string_view bytes);

  // Writing may go on afterwards, and then appends to the file under its final name.
  Result<> commit();

 private:
  AtomicFile() = default;
  std::string path_;
  std::string destination_;
  std::string temporary_;
  bool nameless_ = false;  // it gets the temporary name only on commit()
  Fd fd_;
};

}  // namespace hotprobe
