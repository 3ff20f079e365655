#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/fd.h"
#include "dotnet/ipc/message.h"

namespace hotprobe::dotnet::ipc {

// The memory limit that binds a runtime, and what is left of it.
struct MemoryRoom {
  uint64_t headroom_bytes = 0;
  uint64_t limit_bytes = 0;
  bool holds_us = false;  // hotprobe's own memory counts against it, or both would be killed together
  // The same folder for every hotprobe that takes from this room, whatever its user and container.
  std::shared_ptr<const Fd> meeting_place{};
};

// How a forked child gets one more connection when its parent no longer can.
struct Lifeline {
  Fd kept;                                 // the only descriptor that `connect` may rely on
  std::function<Fd(const Fd&)> connect{};  // is given `kept`; must not wait long; empty if there is no way
};

// A way to get a fresh connection to one runtime. Each command needs a connection of its own.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // The connection is ready for a request, and must be used at once: some runtimes serve nobody else while
  // one stays silent.
  virtual Result<Fd> connect(Deadline deadline) = 0;

  // For messages: "process 4711", "the runtime at /tmp/port".
  virtual std::string name() const = 0;

  // Called several times a second while a session runs. It does not wait.
  virtual void tend() {}
  virtual Lifeline lifeline() const { return {}; }
  // Nothing if there is no limit, or it cannot be seen from here.
  virtual std::optional<MemoryRoom> memory() const { return std::nullopt; }
  // Why a stream ended that we did not stop.
  virtual std::string why_lost() { return "the process exited"; }
  // Words a failed exchange as what it means to the user.
  virtual Failure explain(const Error& error) const;
};

// One command on a new connection.
Result<Reply> ask(Endpoint& endpoint, CommandId command, std::string_view payload, Deadline deadline);

// A runtime that listens: on a Unix socket, on TCP, or behind a link to a device.
class DialledEndpoint : public Endpoint {
 public:
  // `dial` is also called in the forked watchdog, where no descriptor of ours is open.
  using Dial = std::function<Result<Fd>(Deadline)>;
  DialledEndpoint(std::string name, Dial dial) : name_(std::move(name)), dial_(std::move(dial)) {}

  Result<Fd> connect(Deadline deadline) override { return dial_(deadline); }
  std::string name() const override { return name_; }
  Lifeline lifeline() const override;

 private:
  std::string name_;
  Dial dial_;
};

}  // namespace hotprobe::dotnet::ipc
