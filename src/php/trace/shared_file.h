// The file of a process that has the extension. The process can write anything into it at any time.
#pragma once

#include <memory>

#include "target/process.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {

struct FileLocation {
  std::string path;  // below /proc/PID
  uint64_t inode = 0;
};

// A thread-safe build has one for each thread. None means that the extension is not loaded.
Result<std::vector<FileLocation>> locate_files(const target::Process& process);
bool is_still_there(const target::Process& process, const FileLocation& location);

class SharedFile {
 public:
  // Only looks. It fails, with a fix, if the extension is of another version or refuses to trace.
  static Result<std::unique_ptr<SharedFile>> open(const target::Process& process,
                                                  const FileLocation& location);
  // `file` is open for reading and writing.
  static Result<std::unique_ptr<SharedFile>> adopt(Fd file);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  uint32_t writer_pid() const { return wire::php::load(header_->writer_pid); }
  uint32_t writer_thread() const { return wire::php::load(header_->writer_thread); }
  uint64_t dropped_calls() const { return wire::php::load(header_->dropped_calls); }
  uint64_t heard_session() const { return wire::php::load(header_->heard_session); }
  uint64_t dropped_before() const { return dropped_before_; }
  bool saw_deep_stack() const { return wire::php::load(header_->deep_stacks) != deep_stacks_before_; }
  bool lost_secrets() const { return wire::php::load(header_->lost_secrets) != lost_secrets_before_; }
  // Children that have been writing for us into files of their own.
  uint64_t forks() const { return wire::php::load(header_->forks) - forks_before_; }
  // If it is such a child's, the inode of the file that counts it; else 0.
  uint64_t parent_inode() const { return parent_inode_; }
  uint64_t unread_bytes() const;

  // How much may be unread, and so take memory of the process, before calls are dropped.
  void allow(uint64_t room_bytes) { wire::php::store(header_->room_bytes, room_bytes); }

  // Fails with EWOULDBLOCK if another reader has it.
  Result<> lock();
  // After lock().
  void switch_on(uint64_t session, const wire::php::Settings& settings);
  // False if it had run out, so that the process stopped tracing for a while.
  bool renew_lease();
  void switch_off();

  // Takes whole records out of the ring, about `most_bytes` at most; nothing if the ring is damaged.
  std::optional<std::string> take(size_t most_bytes);

 private:
  SharedFile() = default;
  void free_chunks(size_t first, size_t end);

  Fd file_;
  wire::php::Header* header_ = nullptr;
  size_t chunks_ = 0;
  uint64_t position_ = 0;
  uint64_t dropped_before_ = 0;
  uint64_t deep_stacks_before_ = 0;
  uint64_t lost_secrets_before_ = 0;
  uint64_t forks_before_ = 0;
  uint64_t parent_inode_ = 0;
  bool ours_ = false;
};

}  // namespace hotprobe::php::trace
