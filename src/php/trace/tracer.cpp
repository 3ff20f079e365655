#include "php/trace/tracer.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "target/children.h"
#include "target/file_locks.h"

namespace hotprobe::php::trace {

namespace protocol = wire::php;

namespace {

// A worker can be born, serve its requests and exit within a few of these.
constexpr int64_t kReviewNs = 5 * kMillisecond;
constexpr int64_t kThoroughReviewNs = 250 * kMillisecond;
constexpr int64_t kIdlePollNs = 2 * kMillisecond;
constexpr int64_t kSwitchWaitNs = 500 * kMillisecond;  // a stopped process never hears it
constexpr size_t kMaxMembers = 4096;
constexpr size_t kMaxNotes = 20;

// The extension's clock, which differs from unix_ns() once the system's has been set.
int64_t real_time_ns() {
  return protocol::now_ns(CLOCK_REALTIME);
}

std::vector<pid_t> children_of(const target::Process& process, bool thoroughly) {
  std::vector<pid_t> children;
  if (const auto list = process.read(fmt::format("task/{}/children", process.pid()))) {
    for (const uint32_t pid : target::parse_ids(*list)) children.push_back(static_cast<pid_t>(pid));
  } else if (thoroughly && process.alive()) {  // a kernel without that file
    for (const pid_t pid : target::list_pids()) {
      const auto stat = target::parse_stat(read_file(fmt::format("/proc/{}/stat", pid), 4096).value_or(""));
      if (stat && static_cast<pid_t>(stat->parent) == process.pid()) children.push_back(pid);
    }
  }
  return children;
}

// We may be in the target's container.
size_t affordable(size_t bytes) {
  const auto self = target::Process::open(getpid());
  return self ? std::min(bytes, spare_bytes(target::Cgroup(*self))) : bytes;
}

}  // namespace

Tracer::Tracer(const Options& options, profile::CallNames& names, profile::CallSink& sink,
               KnownSecrets& secrets)
    : session_(parse_number<uint64_t>(random_hex(16), 16).value_or(0) | 1),
      names_(names),
      sink_(sink),
      secrets_(secrets),
      budget_(options.backlog_bytes),
      backlog_(affordable(options.backlog_bytes)) {
  settings_.with_values = options.with_values ? 1 : 0;
  settings_.max_depth = options.max_depth;
  options.filter.encoded().copy(settings_.filter, sizeof settings_.filter - 1);
}

Result<bool> Tracer::add(pid_t pid, profile::Process description, bool leads) {
  if (const auto known = members_.find(pid); known != members_.end()) {
    // A child that has since started a PHP of its own.
    if (Member& member = known->second; !has_file(member)) HP_CHECK(connect(member));
    return known->second.had_file;
  }
  HP_TRY(target::Process process, target::Process::open(pid));
  Member member{std::move(process), std::move(description), true, false, false, leads};
  Result<bool> connected = connect(member);
  // The extension itself takes the lock for a moment, when it frees the ring.
  for (int tries = 0; tries < 5 && !connected && connected.error().error_number == EWOULDBLOCK; ++tries) {
    sleep_ns(10 * kMillisecond);
    connected = connect(member);
  }
  if (!connected || (!*connected && !leads)) return connected;
  const size_t channels_before = channels_.size();
  adopt_children(members_.emplace(pid, std::move(member)).first->second, true);
  return *connected || channels_.size() > channels_before;
}

void Tracer::await_switch() const {
  // One that has yet to run PHP code has no watcher, and reads the switch when it does.
  const auto has_heard = [&](const Channel& channel) {
    return channel.file->writer_pid() == 0 || channel.file->heard_session() == session_;
  };
  const auto is_filling = [](const Channel& channel) {
    return channel.file->unread_bytes() > protocol::kChunkBytes;
  };
  const Deadline deadline = Deadline::after(kSwitchWaitNs);
  const auto channels = std::views::values(channels_);
  while (!std::ranges::all_of(channels, has_heard) && std::ranges::none_of(channels, is_filling) &&
         !deadline.passed())
    sleep_ns(200 * kMicrosecond);
}

Result<bool> Tracer::connect(Member& member) {
  member.files.clear();
  HP_TRY(std::vector<FileLocation> files, locate_files(member.process));
  member.had_file = member.had_file || !files.empty();
  for (FileLocation& location : files) {
    // A thread may be ending, or just making its file.
    const Result<> connected = connect(member, std::move(location));
    if (!connected && (files.size() == 1 || connected.error().error_number != ENOENT))
      return Failure(connected.error());
  }
  return !files.empty();
}

Result<> Tracer::connect(Member& member, FileLocation location) {
  if (!channels_.contains(location.inode)) {
    HP_TRY(auto file, SharedFile::open(member.process, location));
    // It was forked a moment ago, and that is the file of a parent which we were not asked to trace.
    const auto writer = static_cast<pid_t>(file->writer_pid());
    if (writer != 0 && writer != member.process.ns_pid()) return {};

    if (switched_on_ns_ == 0) switched_on_ns_ = real_time_ns();
    if (auto locked = file->lock(); !locked) {
      if (locked.error().error_number == EWOULDBLOCK)
        locked.error().message = fmt::format("another hotprobe is tracing process {}", member.process.pid());
      return Failure(std::move(locked).error());
    }
    budget_.add(*file, member.process);
    file->switch_on(session_, settings_);
    if (const uint64_t parent = file->parent_inode(); parent != 0 && --unfound_forks_[parent] == 0)
      unfound_forks_.erase(parent);
    profile::Lane lane{names_.next_lane_id(), member.description, static_cast<uint32_t>(member.process.pid()),
                       valid_utf8(member.process.name())};
    if (const uint32_t thread = file->writer_thread();
        thread != 0 && std::cmp_not_equal(thread, member.process.ns_pid()))
      lane.thread_id = thread;
    lane.process.pid = member.process.pid();
    lane.process.ns_pid = member.process.ns_pid();
    lane.process.start_ns = member.process.start_unix_ns();
    Decoder decoder(std::move(lane), session_, file->dropped_before(), names_, sink_, secrets_);
    backlog_.add(*file);
    decoder.use_files_of(member.process);
    channels_.emplace(location.inode, Channel{std::move(file), std::move(decoder), member.process.pid()});
  }
  member.has_threads = channels_.at(location.inode).file->writer_thread() != 0;
  member.files.push_back(std::move(location));
  return {};
}

bool Tracer::has_file(const Member& member) {
  return !member.files.empty() && std::ranges::all_of(member.files, [&](const FileLocation& file) {
    return is_still_there(member.process, file);
  });
}

bool Tracer::has_own_file(const Member& member) const {
  return std::ranges::any_of(member.files, [&](const FileLocation& location) {
    return static_cast<pid_t>(channels_.at(location.inode).file->writer_pid()) == member.process.ns_pid();
  });
}

void Tracer::adopt_children(const Member& parent, bool thoroughly) {
  // A leader such as RoadRunner starts them from any of its threads.
  for (const pid_t pid : parent.leads ? target::ChildLister(true).children_of(parent.process.pid())
                                      : children_of(parent.process, thoroughly && parent.is_root)) {
    if (knows(pid) || members_.size() >= kMaxMembers) continue;
    auto process = target::Process::open(pid);
    if (!process) continue;
    Member& child = members_
                        .emplace(pid, Member{.process = std::move(*process),
                                             .description = parent.description,
                                             .leads = parent.leads})
                        .first->second;
    connect_or_note(child);
    if (child.leads) adopt_children(child, thoroughly);
  }
}

void Tracer::connect_or_note(Member& member) {
  const auto connected = connect(member);
  if (connected || connected.error().error_number == ENOENT) return;
  // A process that is exiting refuses access too, so only a second failure counts.
  if (std::exchange(member.failed, true) && member.process.alive())
    note(fmt::format("process {} is not traced: {}", member.process.pid(), connected.error().message));
}

bool Tracer::count_forks(uint64_t inode) {
  Channel& channel = channels_.at(inode);
  const uint64_t before = std::exchange(channel.forks, channel.file->forks());
  if (channel.forks <= before) return false;
  const auto added = static_cast<int64_t>(std::min<uint64_t>(channel.forks - before, kMaxMembers));
  unfound_forks_[inode] += added;
  if (unfound_forks_[inode] == 0) unfound_forks_.erase(inode);
  return true;
}

uint64_t Tracer::missed_forks() const {
  uint64_t missed = 0;
  for (const auto& [inode, count] : unfound_forks_) missed += std::max<int64_t>(count, 0);
  return missed;
}

// Finds new processes and new files. Only the thorough one looks at processes that are settled.
void Tracer::review(bool thoroughly) {
  if (thoroughly) std::erase_if(members_, [](const auto& entry) { return !entry.second.process.alive(); });
  std::set<uint64_t> have_forked;
  for (const auto& [inode, channel] : channels_) {
    if (count_forks(inode)) have_forked.insert(inode);
  }
  for (auto& [pid, member] : members_) {
    const bool about_to_change = !member.files.empty() && !has_own_file(member);
    const bool has_forked = std::ranges::any_of(
        member.files, [&](const FileLocation& file) { return have_forked.contains(file.inode); });
    const bool may_have_new_threads = member.has_threads && (thoroughly || has_forked);
    if (may_have_new_threads || ((thoroughly || about_to_change) && !has_file(member)))
      connect_or_note(member);
    if (member.leads ? thoroughly || has_forked
                     : member.is_root || (!member.files.empty() && (thoroughly || has_forked)))
      adopt_children(member, thoroughly);
  }
  if (!thoroughly) return;
  budget_.review();

  const std::set<uint64_t> in_use = note_channels_in_use();
  for (auto entry = channels_.begin(); entry != channels_.end();) {
    Channel& channel = entry->second;
    // Reading a long backlog in one go would let the leases of the others run out.
    if (!in_use.contains(entry->first) && unread_bytes(channel) == 0) {
      count_forks(entry->first);
      finish(channel, true);
      entry = channels_.erase(entry);
      continue;
    }
    if (!channel.damaged && !channel.file->renew_lease())
      note("tracing paused for a while, because hotprobe was held up or its output was not read");
    ++entry;
  }
}

std::set<uint64_t> Tracer::note_channels_in_use() {
  std::set<uint64_t> in_use;
  const int64_t time_ns = real_time_ns();
  for (const auto& [pid, member] : members_) {
    const bool is_alive = has_own_file(member) && has_file(member);
    for (const FileLocation& file : member.files) {
      in_use.insert(file.inode);
      if (is_alive) channels_.at(file.inode).alive_at_ns = time_ns;
    }
  }
  return in_use;
}

int64_t Tracer::poll() {
  if (next_review_.passed()) {
    const bool thoroughly = next_thorough_review_.passed();
    if (thoroughly) next_thorough_review_ = Deadline::after(kThoroughReviewNs);
    review(thoroughly);
    next_review_ = Deadline::after(kReviewNs);
  }
  bool behind = false;
  for (auto& [inode, channel] : channels_) {
    if (read(channel) == 0) {
      if (channel.decoder.may_await_lock()) find_lock_holder(channel);
      channel.decoder.reach(channel.alive_at_ns);
    }
    behind |= unread_bytes(channel) >= Backlog::kBatchBytes / 8;
  }
  return behind ? 0 : kIdlePollNs;
}

void Tracer::find_lock_holder(Channel& channel) {
  const auto pids = std::views::keys(members_);
  const auto holder =
      target::find_lock_holder(channel.pid, channel.pid, std::vector(pids.begin(), pids.end()));
  if (!holder) return;
  const auto known =
      std::ranges::find(channels_, *holder, [](const auto& entry) { return entry.second.pid; });
  channel.decoder.set_lock_holder(known != channels_.end() ? known->second.decoder.describe()
                                                           : "another process");
}

uint64_t Tracer::unread_bytes(const Channel& channel) {
  return channel.damaged ? 0 : channel.file->unread_bytes() + backlog_.waiting_bytes(*channel.file);
}

size_t Tracer::read(Channel& channel) {
  if (channel.damaged) return 0;
  const std::optional<std::string> records = backlog_.next(*channel.file);
  const bool is_sound = records && channel.decoder.feed(*records);
  if (!switch_ns_ && channel.decoder.first_start_ns() != 0)
    switch_ns_ = std::max<int64_t>(0, channel.decoder.first_start_ns() - switched_on_ns_);
  if (is_sound) return records->size();
  channel.damaged = true;
  channel.file->switch_off();
  note(fmt::format("process {} wrote a damaged record, and is no longer traced", channel.pid));
  return 0;
}

void Tracer::finish(Channel& channel, bool drain) {
  // No more than is there now: a process that ignores the switch must not keep us here.
  const size_t most_bytes = unread_bytes(channel) + RingBudget::kUsualBytes;
  bool is_drained = false;
  for (size_t total = 0; drain && !is_drained && total < most_bytes;) {
    const size_t bytes = read(channel);
    is_drained = bytes == 0;
    total += bytes;
  }
  backlog_.remove(*channel.file);
  budget_.remove(*channel.file);
  // The end of a call that is still open may be among the records that were not read.
  channel.decoder.finish(
      {.open_until_ns = is_drained && !channel.damaged ? channel.alive_at_ns : 0,
       .saw_all_calls = settings_.filter[0] == '\0' && settings_.max_depth == protocol::kMaxDepth,
       .dropped_calls = channel.file->dropped_calls()});
  if (channel.file->lost_secrets())
    note("secrets came faster than they were read, so the rest of that request has all its values hidden");
  if (channel.file->saw_deep_stack())
    note(
        fmt::format("calls nested too deeply were not traced (the limit is {} levels)", protocol::kMaxDepth));
}

void Tracer::stop(bool drain) {
  review(false);
  note_channels_in_use();
  for (auto& [inode, channel] : channels_) channel.file->switch_off();
  for (auto& [inode, channel] : channels_) finish(channel, drain);
  channels_.clear();
  members_.clear();
}

void Tracer::note(std::string text) {
  if (notes_.size() < kMaxNotes && notes_.insert(text).second) new_notes_.push_back(std::move(text));
}

}  // namespace hotprobe::php::trace
