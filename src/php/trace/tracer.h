#pragma once

#include <map>

#include "php/trace/backlog.h"
#include "php/trace/decoder.h"
#include "php/trace/filter.h"
#include "php/trace/ring_budget.h"

namespace hotprobe::php::trace {

struct Options {
  Filter filter;
  bool with_values = true;
  uint32_t max_depth = wire::php::kMaxDepth;
  // For calls that come faster than the sink takes them: this much in our memory, and as much in the rings.
  size_t backlog_bytes = 0;
};

// Traces processes that have the extension, and the processes that they fork, now or later. Destroying it
// switches them all off.
class Tracer {
 public:
  // It adds to `secrets` those that it comes across.
  Tracer(const Options& options, profile::CallNames& names, profile::CallSink& sink, KnownSecrets& secrets);

  // False if the process lacks the extension. An error with EWOULDBLOCK means that another reader has it.
  // `description` is for its lanes and those of its children.
  Result<bool> add(pid_t pid, profile::Process description, bool leads = false);
  bool knows(pid_t pid) const { return members_.contains(pid); }

  // Waits, briefly, until no process can begin a call unseen.
  void await_switch() const;

  // Passes on some of what has been traced, and returns how soon to call it again. If that takes more than
  // kLeaseNs, the processes stop tracing until then.
  int64_t poll();
  bool all_gone() const { return members_.empty() && channels_.empty(); }
  // Switches off. With `drain`, what has been traced so far is passed on.
  void stop(bool drain);

  // From the first switch until a process acted on it.
  std::optional<int64_t> switch_ns() const { return switch_ns_; }
  // After stop(): forks whose calls are missing, because they were gone before we found them.
  uint64_t missed_forks() const;
  bool was_short_of_memory() const { return budget_.was_short(); }
  std::vector<std::string> take_notes() { return std::exchange(new_notes_, {}); }

 private:
  // One file. Until it runs PHP code, a child shares that of its parent.
  struct Channel {
    std::unique_ptr<SharedFile> file;
    Decoder decoder;
    pid_t pid = 0;
    bool damaged = false;
    int64_t alive_at_ns = 0;  // when its process was last seen to have it
    uint64_t forks = 0;       // as last counted
  };
  struct Member {
    target::Process process;
    profile::Process description;
    bool is_root = false;
    bool had_file = false;
    bool failed = false;
    bool leads = false;  // the programs that it starts are traced, whether or not it is
    bool has_threads = false;
    std::vector<FileLocation> files;
  };

  Result<bool> connect(Member& member);
  Result<> connect(Member& member, FileLocation location);
  void find_lock_holder(Channel& channel);
  static bool has_file(const Member& member);
  bool has_own_file(const Member& member) const;
  void review(bool thoroughly);
  void adopt_children(const Member& parent, bool thoroughly);
  void connect_or_note(Member& member);
  // True if there are new ones.
  bool count_forks(uint64_t inode);
  uint64_t unread_bytes(const Channel& channel);
  size_t read(Channel& channel);
  std::set<uint64_t> note_channels_in_use();
  void finish(Channel& channel, bool drain);
  void note(std::string text);

  wire::php::Settings settings_{};
  uint64_t session_;
  profile::CallNames& names_;
  profile::CallSink& sink_;
  KnownSecrets& secrets_;
  std::map<pid_t, Member> members_;
  std::map<uint64_t, Channel> channels_;       // by inode
  std::map<uint64_t, int64_t> unfound_forks_;  // by the inode of their parent's file
  RingBudget budget_;
  Backlog backlog_;  // after the files that it reads

  Deadline next_review_ = Deadline::after(0);
  Deadline next_thorough_review_ = Deadline::after(0);
  int64_t switched_on_ns_ = 0;
  std::optional<int64_t> switch_ns_;
  std::set<std::string> notes_;
  std::vector<std::string> new_notes_;
};

}  // namespace hotprobe::php::trace
