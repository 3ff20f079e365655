#pragma once

#include <unordered_set>

#include "dotnet/clr/managed_code.h"
#include "dotnet/clr/records.h"
#include "dotnet/clr/source_lines.h"

namespace hotprobe::dotnet::clr {

// Fills a map of code with the probe's answers, and keeps what is still to be asked.
class ProbeCode : public ManagedCode {
 public:
  ProbeCode(profile::RecordingBuilder& builder, FindPdb find_pdb);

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
  size_t open_questions() const {
    return asked_methods_.size() + asked_il_maps_.size() + asked_calls_.size();
  }

  void add(const MethodRecord& record);
  void add(const IlMapRecord& record);
  void add(const wire::CallCode& record);
  void add(const UnloadRecord& record);
  void add(const wire::ModuleLoaded& record);
  void add(const wire::ModuleUnloaded& record);

  // For a time before which no sample is left to name.
  void forget_before(int64_t time_ns);
  // After a lost record, which may have told of an unload.
  void forget_all();

 private:
  void add_method(const MethodRecord& record);

  profile::RecordingBuilder& builder_;
  FindPdb find_pdb_;
  bool patient_ = true;
  CodeMap map_;
  std::unordered_set<uint64_t> without_il_map_;  // the starts of methods that have a PDB
  std::unordered_map<uint64_t, int64_t> module_load_ns_;
  int64_t last_module_unload_ns_ = 0;
  std::map<uint64_t, bool> lock_calls_;  // by return address

  Questions questions_;
  std::unordered_map<uint64_t, int64_t> asked_methods_;  // when; 0 if about to be
  std::unordered_map<uint64_t, int64_t> asked_il_maps_;
  std::unordered_map<uint64_t, int64_t> asked_calls_;
};

}  // namespace hotprobe::dotnet::clr
