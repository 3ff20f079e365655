#include "target/procfs.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

// mountinfo writes a space as \040.
std::string unescape_octal(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto code =
        text.front() == '\\' && text.size() >= 4 ? parse_number<uint8_t>(text.substr(1, 3), 8) : std::nullopt;
    out += code ? static_cast<char>(*code) : text.front();
    text.remove_prefix(code ? 4 : 1);
  }
  return out;
}

std::optional<Mapping> parse_mapping(std::string_view line) {
  const auto start = parse_number<uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_number<uint64_t>(take_word(line), 16);
  const std::string_view permissions = take_word(line);
  const auto offset = parse_number<uint64_t>(take_word(line), 16);
  take_word(line);
  const auto inode = parse_number<uint64_t>(take_word(line));
  if (!start || !end || *end <= *start || !offset || !inode) return std::nullopt;

  constexpr std::string_view kDeleted = " (deleted)";
  std::string_view path = trim(line);
  const bool deleted = path.ends_with(kDeleted);
  if (deleted) path.remove_suffix(kDeleted.size());
  return Mapping{*start,
                 *end,
                 *offset,
                 *inode,
                 permissions.contains('x'),
                 deleted,
                 std::string(path),
                 permissions.contains('w')};
}

}  // namespace

std::vector<CoreTicks> parse_core_ticks(std::string_view text) {
  constexpr int kIdle = 3, kWaitingForDisk = 4, kFields = 8;  // those of guests are in the first two already
  std::vector<CoreTicks> cores;
  while (text.starts_with("cpu")) {
    std::string_view line = take_until(text, '\n');
    const auto number = parse_number<uint32_t>(take_word(line).substr(3));
    if (!number) continue;
    CoreTicks& ticks = cores.emplace_back(*number);
    for (int field = 0; field < kFields; ++field) {
      const uint64_t count = parse_number<uint64_t>(take_word(line)).value_or(0);
      ticks.all += count;
      if (field == kIdle || field == kWaitingForDisk) ticks.idle += count;
    }
  }
  return cores;
}

std::vector<ResidentMapping> parse_smaps(std::string_view text) {
  std::vector<ResidentMapping> found;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    std::string_view rest = line;
    const std::string_view first = take_word(rest);
    if (first == "Rss:" && !found.empty())
      found.back().resident_bytes = uint64_t{parse_number<uint32_t>(take_word(rest)).value_or(0)} << 10;
    if (first.ends_with(':')) continue;
    for (Mapping& mapping : parse_maps(line)) found.push_back({std::move(mapping)});
  }
  return found;
}

std::vector<std::string> module_paths(std::span<const Mapping> maps, std::string_view extension) {
  std::set<std::string> paths;
  for (const Mapping& mapping : maps) {
    const bool is_file = mapping.path.starts_with('/') && !mapping.path.starts_with("/memfd:");
    if (is_file && (mapping.executable || mapping.path.ends_with(extension)))
      paths.insert(valid_utf8(mapping.path));
  }
  return {paths.begin(), paths.end()};
}

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    auto mapping = parse_mapping(take_until(text, '\n'));
    // The file is read in pieces while the process runs, so lines can overlap.
    if (mapping && (mappings.empty() || mapping->start >= mappings.back().end)) {
      mappings.push_back(std::move(*mapping));
    }
  }
  return mappings;
}

std::optional<Stat> parse_stat(std::string_view text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');  // the name may hold brackets itself
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const auto fields = split(trim(text.substr(close + 1)), ' ');
  const auto field = [&](size_t number) { return parse_number<uint64_t>(fields[number - 3]); };
  if (fields.size() < 20 || fields[0].size() != 1 || !field(22)) return std::nullopt;
  return Stat{.name = std::string(text.substr(open + 1, close - open - 1)),
              .state = fields[0][0],
              .parent = static_cast<uint32_t>(field(4).value_or(0)),
              .cpu_ticks = field(14).value_or(0) + field(15).value_or(0),
              .start_ticks = *field(22)};
}

std::string_view find_field(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_word(line) == key) return trim(line);
  }
  return {};
}

std::vector<uint32_t> parse_ids(std::string_view words) {
  std::vector<uint32_t> ids;
  while (const auto id = parse_number<uint32_t>(take_word(words))) ids.push_back(*id);
  return ids;
}

std::vector<Mount> parse_mountinfo(std::string_view text) {
  std::vector<Mount> mounts;
  while (!text.empty()) {
    const auto fields = split(take_until(text, '\n'), ' ');
    if (fields.size() < 10) continue;
    const auto dash = std::find(fields.begin() + 6, fields.end(), "-");
    if (fields.end() - dash < 4) continue;
    mounts.push_back(
        {unescape_octal(fields[3]), unescape_octal(fields[4]), std::string(dash[1]), std::string(dash[3])});
  }
  return mounts;
}

std::vector<CgroupMembership> parse_cgroups(std::string_view text) {
  std::vector<CgroupMembership> groups;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (line.starts_with('/')) groups.push_back({std::string(controllers), std::string(line)});
  }
  return groups;
}

bool list_contains(std::string_view comma_separated, std::string_view item) {
  return std::ranges::count(split(comma_separated, ','), item) > 0;
}

int64_t ticks_to_ns(uint64_t ticks) {
  static const uint64_t tick_ns = kSecond / sysconf(_SC_CLK_TCK);
  return static_cast<int64_t>(ticks * tick_ns);
}

int64_t unix_from_boot_ticks(uint64_t ticks) {
  static const int64_t boot_ns = [] {
    timespec uptime{};
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return unix_ns() - uptime.tv_sec * kSecond - uptime.tv_nsec;
  }();
  return boot_ns + ticks_to_ns(ticks);
}

}  // namespace hotprobe::target
