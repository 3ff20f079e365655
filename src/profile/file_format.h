// The .hotprobe file: a header, self-contained chunks, and an end marker. See src/profile/README.md.
#pragma once

#include <functional>

#include "base/result.h"
#include "profile/recording.h"
#include "profile/validate.h"

namespace hotprobe::profile {

constexpr std::string_view kFileMagic = "\x89HOTPROBE\r\n\x1a";
constexpr uint32_t kFileVersion = 1;

std::string encode_file_header();
Result<std::string> encode_chunk(const Recording& chunk);
// A file without it counts as cut, and so as partial.
std::string encode_file_end();

// All three, for a recording that is in memory as a whole.
Result<std::string> encode_file(const Recording& recording);

// Returns the next `size` bytes, and fewer only at the end of the input.
using ReadBytes = std::function<Result<std::string>(size_t size)>;

class FileReader {
 public:
  explicit FileReader(ReadBytes read) : read_(std::move(read)) {}
  // The bytes must outlive the reader.
  explicit FileReader(std::string_view bytes);

  // Gives validated chunks, then nothing. A file that was cut gives its whole chunks, and then an empty one
  // whose partial_reason says so.
  Result<std::optional<Recording>> next();

  // For all chunks together, unpacked and as tables. Past it, next() fails with E2BIG.
  void limit_memory(uint64_t bytes) { budget_ = bytes; }

  // The chunk that next() gave, as it was in the file. Empty for the one that stands for a cut.
  const std::string& last_block() const { return last_block_; }

 private:
  Result<std::string> read(size_t size);
  Result<> read_header();
  Result<std::optional<Recording>> end_at_cut(uint64_t whole_bytes);

  ReadBytes read_;
  Validator validator_;
  uint64_t budget_ = UINT64_MAX;
  std::string last_block_;
  uint64_t offset_ = 0;
  std::optional<int64_t> last_end_ns_;
  bool finished_ = false;
};

// Every chunk, merged.
Result<Recording> decode_file(std::string_view bytes);

}  // namespace hotprobe::profile
