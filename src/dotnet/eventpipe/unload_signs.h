// Two bugs of CoreCLR, from 3.1 to 10, let any tool crash a process that unloads assemblies. A rundown names
// compiled methods whose module is already destroyed. A heap walk reads the static fields of an assembly that
// a collection has found dead, as the walk's own may, until the finalizer thread has removed it.
#pragma once

#include <optional>

#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::eventpipe {

// Reads loader events and rundowns. A rundown lists a precompiled method only once it has run, so it also
// tells what the process did before we came.
class UnloadSigns : public nettrace::Handler {
 public:
  void on_event(const nettrace::Event& event) override;
  void on_loss(int64_t /*ticks*/, uint64_t /*count*/) override { lost_events_ = true; }

  bool has_rundown() const { return has_rundown_; }

  // Each gives a reason that starts with "the process", or nothing if the request is safe.
  std::optional<std::string> against_listing_methods() const;
  std::optional<std::string> against_walking_heap() const;

 private:
  void add_assembly(std::string_view payload, bool is_event);
  void add_method(std::string_view payload);

  std::optional<std::string> collectible_;  // the name of one
  bool saw_load_or_unload_ = false;
  bool has_dynamic_collectible_ = false;
  bool has_unloaded_ = false;
  bool history_is_listed_ = false;
  bool has_rundown_ = false;
  bool lost_events_ = false;
  bool is_mono_ = false;
  bool walks_twice_ = false;
};

}  // namespace hotprobe::dotnet::eventpipe
