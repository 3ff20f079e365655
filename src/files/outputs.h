// The files that a command writes. The format of each follows its extension.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "profile/merger.h"

namespace hotprobe::analysis {
class CallDigest;
}

namespace hotprobe::formats {
class ChromeCallWriter;
class SpeedscopeWriter;
}  // namespace hotprobe::formats

namespace hotprobe::files {

enum class Format : uint8_t { hotprobe, html, pprof, speedscope, folded, chrome_trace };

// An unknown extension is a usage error.
Result<Format> format_for(const std::string& path);

class Outputs {
 public:
  struct Options {
    std::optional<profile::Event> event;  // for formats that hold one event, and the one that HTML opens with
    bool only_event = false;              // leave the other events out of pprof, speedscope and Chrome trace
    // A .hotprobe file takes its name with its first chunk, so that a killed capture leaves what it had.
    bool live = true;
    AtomicFile::Readers readers = AtomicFile::Readers::by_umask;
  };

  // Finds unknown extensions and unwritable paths. No file is replaced yet.
  static Result<Outputs> open(const std::vector<std::string>& paths, const Options& options);

  // Appends the chunk to .hotprobe files, and keeps of it what the other formats need. After a failure,
  // finish() still writes the files that are not affected. If it has the values of calls, only their owner
  // may read the files.
  Result<> add(const profile::Recording& chunk);
  Result<> add(profile::Recording&& chunk);

  // Writes every file that it can, and returns the first failure.
  Result<> finish();

  // The files that finish() has written.
  const std::vector<std::string>& saved() const { return saved_; }

 private:
  struct Output {
    AtomicFile file;
    Format format;
    bool failed = false;
    std::shared_ptr<formats::ChromeCallWriter> calls;  // then the file is written as the chunks come
  };

  void prepare_for(const profile::Recording& first_chunk);
  Result<> append(const profile::Recording& chunk);
  Result<> complete(Output& output) const;

  Options options_;
  std::vector<Output> outputs_;
  std::optional<profile::Merger> merger_;
  std::shared_ptr<formats::SpeedscopeWriter> speedscope_;
  std::shared_ptr<analysis::CallDigest> digest_;  // stands before the merger
  bool has_chunks_ = false;
  std::vector<std::string> saved_;
};

}  // namespace hotprobe::files
