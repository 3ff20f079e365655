// Parsers for the text files of /proc. They skip what they cannot read.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::target {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t inode = 0;
  bool executable = false;
  bool deleted = false;
  std::string path;  // without " (deleted)"; empty for anonymous memory
  bool writable = false;
  bool operator==(const Mapping&) const = default;
};
std::vector<Mapping> parse_maps(std::string_view text);
struct ResidentMapping {
  Mapping mapping;
  uint64_t resident_bytes = 0;
};
std::vector<ResidentMapping> parse_smaps(std::string_view text);
// The files of code that are mapped: the executable ones, and those with the extension, such as ".dll".
std::vector<std::string> module_paths(std::span<const Mapping> maps, std::string_view extension);

struct Stat {
  std::string name;
  char state = '?';
  uint32_t parent = 0;
  uint64_t cpu_ticks = 0;
  uint64_t start_ticks = 0;  // since boot
};
std::optional<Stat> parse_stat(std::string_view text);

struct CoreTicks {
  uint32_t core = 0;
  uint64_t idle = 0;
  uint64_t all = 0;
};
// From /proc/stat.
std::vector<CoreTicks> parse_core_ticks(std::string_view text);

// The value of a "Name:<white space>value" or "name value" line; `key` includes any colon.
std::string_view find_field(std::string_view text, std::string_view key);
std::vector<uint32_t> parse_ids(std::string_view words);

struct Mount {
  std::string root;   // the folder of its file system that is mounted
  std::string point;  // where
  std::string type;
  std::string super_options;
};
std::vector<Mount> parse_mountinfo(std::string_view text);

struct CgroupMembership {
  std::string controllers;  // empty for cgroup v2
  std::string path;
};
std::vector<CgroupMembership> parse_cgroups(std::string_view text);

bool list_contains(std::string_view comma_separated, std::string_view item);

int64_t ticks_to_ns(uint64_t ticks);
int64_t unix_from_boot_ticks(uint64_t ticks);

}  // namespace hotprobe::target
