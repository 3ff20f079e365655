#pragma once

#include <functional>
#include <set>
#include <vector>

#include "base/unix_socket.h"
#include "dotnet/ipc/process.h"

namespace hotprobe::dotnet::ipc {

// A runtime that connects to us, and again after each command. The first to come is the one. Any other, such
// as a child that inherited DOTNET_DiagnosticPorts, is resumed, or it would wait for ever.
class ReverseEndpoint : public Endpoint {
 public:
  explicit ReverseEndpoint(UnixListener listener) : listener_(std::move(listener)) {}

  // Fails with ETIMEDOUT, or with ECANCELED once `cancelled` says so; it is asked ten times a second.
  Result<Advertisement> await_runtime(Deadline deadline, const std::function<bool()>& cancelled);

  Result<Fd> connect(Deadline deadline) override;
  std::string name() const override { return "the runtime at " + listener_.path(); }
  void tend() override;

  const std::optional<Advertisement>& runtime() const { return runtime_; }
  int listening_socket() const { return listener_.socket(); }
  // Returns when there is something to tend, when `other` is readable, or within a tenth of a second.
  void wait(Deadline deadline, int other = -1);
  // Until one is wanted, each is asked about, and resumed if it is not.
  void choose_by(std::function<bool(const Advertisement&)> is_wanted) { is_wanted_ = std::move(is_wanted); }
  // From now on the first runtime is resumed like any other.
  void release();

 private:
  struct Caller {
    Fd socket;
    std::string greeting;
  };

  // False once there is nothing more to do with it.
  bool serve(Caller& caller);

  UnixListener listener_;
  std::vector<Caller> callers_;
  std::optional<Advertisement> runtime_;
  std::function<bool(const Advertisement&)> is_wanted_;
  Fd parked_;
  bool released_ = false;
  std::set<Cookie> resumed_;
};

}  // namespace hotprobe::dotnet::ipc
