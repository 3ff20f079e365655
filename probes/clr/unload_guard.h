// Asking the runtime about code that it is freeing can crash it. Samples are named some milliseconds after
// they are taken, so lookups and unloads are kept apart here.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::unload_guard {

void reset();

// From the runtime's callbacks. Both wait for the one lookup that may be under way.
void module_unload_started();
void dynamic_method_unloading(CodeRange code);
// The runtime frees a module's code during a suspension of its own, after the callbacks for the module.
void module_code_freed();

// For the probe's thread. False while a module is being unloaded; no unload begins while it is true.
class Lookup {
 public:
  Lookup();
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  ~Lookup();
  explicit operator bool() const { return admitted_; }

  // Whether the dynamic method that ran there at that time may have been freed since.
  bool is_stale(const wire::Lookup& lookup) const;

 private:
  bool admitted_;
};

}  // namespace hotprobe::probe::unload_guard
