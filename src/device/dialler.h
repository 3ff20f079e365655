#pragma once

#include <mutex>

#include "device/observer.h"
#include "device/runtime_side.h"

namespace hotprobe::device {

// For a runtime that listens.
class Dialler : public RuntimeSide {
 public:
  using Dial = std::function<Result<Fd>()>;

  // If it is `patient`, connect() waits for a runtime; otherwise it fails at once where there is none.
  Dialler(std::string place, Dial dial, bool patient, Observer observer);

  // Asks the runtime, because a forwarded port accepts a connection even if nothing is behind it.
  Result<Advertisement> identify(Deadline deadline) override;
  Result<RuntimeConnection> connect(const std::optional<Advertisement>& meant) override;

 private:
  Result<Advertisement> ask(Deadline deadline) const;

  std::string place_;
  Dial dial_;
  bool patient_;
  Observer observer_;
  Advertisement stand_in_;  // for a runtime too old to describe itself

  std::mutex mutex_;
  std::optional<Advertisement> current_;
};

}  // namespace hotprobe::device
