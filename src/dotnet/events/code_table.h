// Which method owned an address at a given time. The runtime reuses the memory of dynamic methods and of
// unloaded assemblies, so an address alone is not enough.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/recording.h"

namespace hotprobe::dotnet::events {

constexpr int64_t kSinceEver = INT64_MIN;
constexpr int64_t kForEver = INT64_MAX;

struct ManagedModule {
  std::string path;  // as the process sees it; only a name if it has no file
  int64_t unload_ns = kForEver;

  std::string_view assembly_name() const;
};

struct IlMapEntry {
  uint32_t native_offset = 0;
  uint32_t il_offset = 0;
};

enum class CodeKind : uint8_t { method, dynamic, stub };

// One body of a method. Tiered compilation gives a method several.
struct Code {
  uint64_t start = 0;
  uint32_t size = 0;  // 0: unknown, as for ReadyToRun code that is first called during a session
  uint32_t token = 0;
  uint64_t method_id = 0;
  CodeKind kind = CodeKind::method;
  std::string type_name;
  std::string method_name;
  std::shared_ptr<const ManagedModule> module;  // may be null
  std::vector<IlMapEntry> il_map;               // by native offset; may be empty
  int64_t load_ns = kSinceEver;
  int64_t unload_ns = kForEver;
  uint64_t serial = 0;  // set by the table, and never reused

  int64_t end_of_life_ns() const;  // its own or its module's
  profile::Frame frame() const;
  std::optional<uint32_t> il_offset_at(uint64_t address) const;
};

// Sets the file and line of the frame of code that has a module, where they are known.
using FindLine = std::function<void(const Code& code, uint32_t il_offset, profile::Frame& frame)>;

// Takes its facts in any order, because each thread and each session has an order of its own.
class CodeTable {
 public:
  static constexpr size_t kDefaultByteLimit = 256 << 20;
  explicit CodeTable(size_t byte_limit = kDefaultByteLimit) : byte_limit_(byte_limit) {}

  // A load has load_ns, an unload has unload_ns, and a rundown entry has neither.
  void add(Code code, int64_t seen_ns);
  void set_il_map(uint64_t start, uint64_t method_id, std::vector<IlMapEntry> il_map);

  // The same object from a module's first mention to its unloading.
  std::shared_ptr<const ManagedModule> module(uint64_t id, int64_t time_ns);
  void name_module(uint64_t id, int64_t time_ns, std::string path);
  void unload_module(uint64_t id, int64_t time_ns);

  // Valid until forget_before(). Code of unknown size is taken to reach the next known code.
  const Code* find(uint64_t address, int64_t time_ns) const;

  // Empty where the PDBs are out of reach.
  const FindLine& find_line() const { return find_line_; }
  void set_find_line(FindLine find_line) { find_line_ = std::move(find_line); }

  // Frees what was unloaded before this time.
  void forget_before(int64_t time_ns);

  size_t size() const { return code_.size(); }
  bool overflowed() const { return overflowed_; }

 private:
  bool reserve(size_t bytes);
  std::shared_ptr<ManagedModule> module_entry(uint64_t id, int64_t time_ns);

  std::multimap<uint64_t, Code> code_;  // by start
  std::unordered_map<uint64_t, std::shared_ptr<ManagedModule>> modules_;
  FindLine find_line_;
  uint64_t last_serial_ = 0;
  int64_t earliest_unload_ns_ = kForEver;
  size_t byte_limit_;
  size_t bytes_ = 0;
  bool overflowed_ = false;
};

}  // namespace hotprobe::dotnet::events
