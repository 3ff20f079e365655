#include "php/saturation.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/file.h"
#include "base/text.h"
#include "php/scoreboard.h"

namespace hotprobe::php {
namespace {

constexpr size_t kMaxWorkerDescriptors = 1024;

// The innermost PHP function, and the innermost line of a script.
std::pair<std::string, std::string> whereabouts(std::span<const profile::Frame* const> frames) {
  const profile::Frame *leaf = nullptr, *caller = nullptr;
  for (const profile::Frame* frame : std::views::reverse(frames)) {
    if (frame->kind != profile::FrameKind::script) continue;
    if (leaf == nullptr) leaf = frame;
    if (frame->file.empty()) continue;
    // The user's nearest line, else any.
    if (caller == nullptr || frame->owner != profile::Owner::library) caller = frame;
    if (frame->owner != profile::Owner::library) break;
  }
  if (leaf == nullptr) return {"", "outside PHP code"};
  const std::string function = leaf->name();
  if (caller == nullptr) return {function, "in " + function};
  return {function, fmt::format("in {} {} {}:{}", function, caller == leaf ? "at" : "from",
                                base_name(caller->file), caller->line)};
}

// FPM measures the queue of a TCP port only.
std::optional<size_t> read_unix_queue(pid_t pid) {
  const auto worker = target::Process::open(pid);
  const auto numbers =
      worker ? list_folder_at(worker->folder(), "fd", kMaxWorkerDescriptors) : Failure(worker.error());
  if (!numbers) return std::nullopt;
  std::vector<uint64_t> inodes;
  for (const std::string& number : *numbers) {
    const std::string link = worker->read_link("fd/" + number).value_or("");
    std::string_view rest = link;
    if (take_until(rest, '[') == "socket:")
      inodes.push_back(parse_number<uint64_t>(take_until(rest, ']')).value_or(0));
  }
  return count_unaccepted(worker->read("net/unix").value_or(""), inodes);
}

}  // namespace

std::string pool_of(std::string_view command) {
  constexpr std::string_view kTitle = "php-fpm: pool ";
  return std::string(command.starts_with(kTitle) ? command.substr(kTitle.size()) : "");
}

void PoolTally::add(const std::string& name, std::span<const profile::Frame* const> frames, bool is_waiting) {
  auto& [pool, by_place] = tallies_[name];
  ++pool.workers;
  if (frames.empty()) return;
  ++pool.busy;
  const auto [function, place] = whereabouts(frames);
  if (const size_t count = ++by_place[place]; count > pool.in_one_place)
    pool = {name, pool.workers, pool.busy, count, function, place, is_waiting};
}

std::vector<profile::Saturation> PoolTally::busy_pools() const {
  std::vector<profile::Saturation> busy;
  for (const auto& [name, tally] : tallies_) {
    if (tally.pool.workers > 1 && tally.pool.busy * 10 >= tally.pool.workers * 9) busy.push_back(tally.pool);
  }
  return busy;
}

// A line has an address, a count, a protocol, flags, a type, a state, an inode and a path. A connection has
// its listener's path, and no inode until it is accepted.
std::optional<size_t> count_unaccepted(std::string_view table, std::span<const uint64_t> inodes) {
  constexpr std::string_view kListening = "00010000";
  std::optional<std::string_view> listener;
  std::map<std::string_view, size_t> unaccepted;
  for (std::string_view line : split(table, '\n')) {
    std::array<std::string_view, 7> words;
    for (std::string_view& word : words) word = take_word(line);
    const auto inode = parse_number<uint64_t>(words[6]);
    if (inode == 0) ++unaccepted[trim(line)];
    if (inode && words[3] == kListening && std::ranges::count(inodes, *inode) > 0) listener = trim(line);
  }
  return listener ? std::optional(unaccepted[*listener]) : std::nullopt;
}

bool is_at_fpm_limit(const target::Process& master, pid_t worker, profile::Saturation& pool) {
  ProcessMemory memory(master.pid());
  Snapshot snapshot;
  snapshot.begin(memory);
  for (const FpmPool& board :
       find_fpm_pools(snapshot, master.maps().value_or(std::vector<target::Mapping>()))) {
    if (pool.pool.substr(0, FpmPool::kLongestName) != board.name) continue;
    if (!board.is_static && pool.workers < board.max_children) return false;
    pool.limit = fmt::format("pm.max_children is {}", board.max_children);
    pool.queued = read_unix_queue(worker).value_or(board.queued);
  }
  return true;
}

}  // namespace hotprobe::php
