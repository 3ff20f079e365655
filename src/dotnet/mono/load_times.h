// Spans for the compilation of methods and the loading of types and assemblies.
#pragma once

#include "dotnet/events/extension.h"
#include "dotnet/mono/method_table.h"

namespace hotprobe::dotnet::mono {

class LoadTimes {
 public:
  void survey(const nettrace::Event& event);
  // For events of kProfilerProvider.
  void add(const nettrace::Event& event, int64_t time_ns, events::Destination& destination);
  void on_loss() { starts_.clear(); }
  void flush(const MethodTable& methods, profile::RecordingBuilder& builder);

 private:
  struct Compilation {
    profile::RecordingBuilder::ThreadKey thread = 0;
    uint64_t method = 0;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
  };

  void add_end(const nettrace::Event& event, int64_t time_ns, events::Destination& destination);

  std::map<std::pair<uint64_t, uint64_t>, int64_t> starts_;  // by thread and the id of what is being loaded
  std::vector<Compilation> compilations_;                    // a method's name comes after its end
  bool timed_assembly_ = false;                              // since the last flush
  bool runtime_tells_jit_ = false;
  bool runtime_tells_types_ = false;
};

}  // namespace hotprobe::dotnet::mono
