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

#include "profile/builder.h"

namespace hotprobe::dotnet {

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

enum class CodeKind : uint8_t {
  method,
  dynamic,
  stub,
  lost,  // it was freed before its name was known
};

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
  mutable std::string assembly;  // if it is not named after the module
  bool begins_at_start = true;   // else only this one address of it is known

  // What its readers have looked up, so that it goes with the code.
  mutable std::optional<std::string> first_bytes;
  mutable std::vector<std::pair<std::optional<uint32_t>, profile::FrameRef>> frames;  // by IL offset

  int64_t end_of_life_ns() const;  // its own or its module's
  profile::Frame frame() const;
  std::optional<uint32_t> il_offset_at(uint64_t address) const;
};

// Sets the file and line of the frame of code that has a module, where they are known.
using FindLine = std::function<void(const Code& code, uint32_t il_offset, profile::Frame& frame)>;

// Takes its facts in any order, because each thread and each session has an order of its own.
class CodeMap {
 public:
  static constexpr size_t kDefaultByteLimit = 256 << 20;
  explicit CodeMap(size_t byte_limit = kDefaultByteLimit) : byte_limit_(byte_limit) {}

  // A load has load_ns, an unload has unload_ns, and a rundown entry has neither.
  void add(Code code, int64_t seen_ns);
  // For a source that tells of code in order and without a time of loading. It takes the place of the live
  // code that it overlaps, and begins when the dead code there has ended.
  void replace(Code code);
  void set_il_map(uint64_t start, uint64_t method_id, std::vector<IlMapEntry> il_map);

  // The same object from a module's first mention to its unloading.
  std::shared_ptr<const ManagedModule> module(uint64_t id, int64_t time_ns);
  void name_module(uint64_t id, int64_t time_ns, std::string path);
  void unload_module(uint64_t id, int64_t time_ns);
  void unload_if(int64_t time_ns, const std::function<bool(const Code&)>& is_gone);

  // Valid until the map changes. Code of unknown size is taken to reach the next known code.
  const Code* find(uint64_t address, int64_t time_ns) const;

  // With the line of the instruction there, if that is known. One map serves one builder.
  profile::FrameRef frame_at(const Code& code, uint64_t address, profile::RecordingBuilder& builder) const;
  // Where the PDBs are within reach.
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
  int64_t earliest_unload_ns_ = kForEver;
  size_t byte_limit_;
  size_t bytes_ = 0;
  bool overflowed_ = false;
};

}  // namespace hotprobe::dotnet
