#pragma once

#include <map>
#include <optional>
#include <vector>

#include "dotnet/nettrace/writer.h"

namespace hotprobe::dotnet::eventpipe {

// A rundown that the events of the loader and the JIT keep up to date, so that the runtime need not be asked.
class KeptRundown : public nettrace::Handler {
 public:
  void on_event(const nettrace::Event& event) override;
  void on_loss(int64_t /*ticks*/, uint64_t /*count*/) override { has_gaps_ = true; }

  // Events were lost, or there were too many to keep.
  bool has_gaps() const { return has_gaps_; }
  // Whether it has seen a rundown to its end.
  bool is_complete() const { return complete_.has_value(); }

  // The markers are its begin, its end and the runtime's description, which a trace should have only once.
  void write(nettrace::BlockWriter& writer, bool with_markers) const;

 private:
  struct Record {
    uint32_t id = 0;
    uint32_t version = 0;
    std::string payload;
  };
  struct Method {
    uint64_t end = 0;  // of its code
    Record record;
    std::optional<Record> il_map;
  };
  using Methods = std::map<uint64_t, Method>;  // by the address of the code

  void on_runtime_event(const nettrace::Event& event);
  void on_rundown_event(const nettrace::Event& event);
  std::optional<Record> keep(uint32_t id, const nettrace::Event& event);
  Method* add_method(const nettrace::Event& event);
  void add_loaded(uint32_t id, const nettrace::Event& event);
  void set_il_map(Method& method, std::optional<Record> il_map);
  Methods::iterator forget(Methods::iterator method);

  Methods methods_;
  // Modules, assemblies and the domain, by the kind of event and the id of the thing.
  std::map<std::pair<uint32_t, uint64_t>, Record> loaded_;
  std::vector<Record> opening_;
  std::optional<Record> complete_;
  // A rundown gives a method's IL map before it, and the JIT after it.
  std::optional<Record> listed_il_map_;
  std::map<uint64_t, uint64_t> last_compiled_;  // an address for each thread
  size_t bytes_ = 0;
  bool has_gaps_ = false;
};

}  // namespace hotprobe::dotnet::eventpipe
