#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "dotnet/clr/managed_code.h"
#include "dotnet/clr/records.h"
#include "dotnet/pdb/portable_pdb.h"
#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::clr {

// What the probe has told about managed code, and what is still to be asked.
class CodeTable : public ManagedCode {
 public:
  using FindPdb = std::function<const pdb::PortablePdb*(const std::string& assembly_path)>;
  CodeTable(profile::RecordingBuilder& builder, FindPdb find_pdb);

  unwind::JitSite find(uint64_t address, int64_t time_ns) override;

  // Nothing while it is being asked for.
  std::optional<bool> calls_lock(uint64_t return_address);

  // While this is off, what is not known stays unnamed and nothing is asked.
  void set_patient(bool patient) { patient_ = patient; }

  struct Questions {
    std::vector<wire::Lookup> methods;  // by address
    std::vector<wire::Lookup> il_maps;
    std::vector<wire::Lookup> calls;
  };
  // One that stays unanswered for a while comes up again.
  Questions take_questions(int64_t now_ns);

  void add(const MethodRecord& record);
  void add(const IlMapRecord& record);
  void add(const wire::CallCode& record);
  void add(const UnloadRecord& record);
  void add(const wire::ModuleLoaded& record);
  void add(const wire::ModuleUnloaded& record);

  // Call it when no sample waits any more: later ones cannot be in code that is gone.
  void forget_unloaded();
  // After a lost record, which may have told of an unload.
  void forget_all();

 private:
  struct Line {
    uint32_t native_offset = 0;
    uint32_t il_offset = 0;
    std::optional<unwind::FrameKey> frame;
  };
  struct Source {
    const pdb::PortablePdb* pdb = nullptr;
    uint32_t token = 0;
    profile::Frame frame;
    std::optional<std::vector<Line>> lines;
  };
  struct Code {
    uint64_t size = 1;
    uint64_t module = 0;
    bool generic = false;  // its code can belong to the module of a type argument
    unwind::JitSite site;
    std::unique_ptr<Source> source;  // only where there is a PDB
  };
  struct UnloadedCode {
    uint64_t size = 1;
    int64_t until_ns = 0;
    unwind::JitSite site;
    std::string dynamic_name;  // becomes a frame only if a sample needs it
  };

  const UnloadedCode* find_unloaded(uint64_t address, int64_t time_ns) const;
  unwind::JitSite site_with_line(Code& code, uint64_t start, uint64_t address);
  void insert(uint64_t start, Code code);

  profile::RecordingBuilder& builder_;
  FindPdb find_pdb_;
  unwind::JitSite nameless_;
  bool patient_ = true;

  std::map<uint64_t, Code> live_;  // by start
  std::multimap<uint64_t, UnloadedCode> unloaded_;
  std::unordered_map<uint64_t, int64_t> module_load_ns_;
  int64_t last_module_unload_ns_ = 0;
  std::map<uint64_t, bool> lock_calls_;  // by return address

  Questions questions_;
  std::unordered_map<uint64_t, int64_t> asked_methods_;  // when; 0 if about to be
  std::unordered_map<uint64_t, int64_t> asked_il_maps_;
  std::unordered_map<uint64_t, int64_t> asked_calls_;
};

}  // namespace hotprobe::dotnet::clr
