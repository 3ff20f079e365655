#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/fd.h"
#include "wire/clr_protocol.h"
#include "wire/ring.h"

namespace hotprobe::dotnet::clr {

// Our end of the probe's socket and shared memory. Only the greeting is waited for.
class ProbeLink {
 public:
  // The descriptor of its process's memory that the probe greets with, if it does.
  static Fd take_greeting(const Fd& connection, Deadline deadline);
  // `plan` may be null.
  static Result<ProbeLink> start(Fd connection, const wire::Command& start_command,
                                 const wire::CopyPlan* plan = nullptr);

  void publish(const wire::CopyPlan& plan);

  // False if the probe is gone, or has not read what came before.
  bool send(wire::CommandType type, std::span<const wire::Lookup> lookups = {});
  bool watch_thread(uint32_t thread);
  bool set_rates(wire::Rates rates);

  void ask_to_leave();
  bool is_closed() const;

  int fd() const { return connection_.get(); }
  wire::RingReader& ring() { return ring_; }
  uint64_t ring_bytes() const { return memory_.get_deleter().size - wire::kRingOffset; }
  const wire::SharedPage& page() const { return *reinterpret_cast<const wire::SharedPage*>(memory_.get()); }

 private:
  struct Unmap {
    size_t size;
    void operator()(char* memory) const;
  };
  ProbeLink(Fd connection, std::unique_ptr<char, Unmap> memory);
  bool send(const wire::Command& command);

  Fd connection_;
  std::unique_ptr<char, Unmap> memory_;
  wire::RingReader ring_;
};

}  // namespace hotprobe::dotnet::clr
