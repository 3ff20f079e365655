// A client of the adb server. The adb program is needed only to start that.
#pragma once

#include "base/fd.h"
#include "device/adb_protocol.h"
#include "device/address.h"
#include "device/observer.h"

namespace hotprobe::device {

// forward: the host listens and the device is connected to. reverse: the other way round.
enum class Direction : uint8_t { forward, reverse };

// One device. Each call is a connection of its own, so threads may share it.
class Adb {
 public:
  // An empty serial means $ANDROID_SERIAL, or else the only device.
  static Result<Adb> open(const std::string& serial, const Observer& observer);

  const std::string& serial() const { return serial_; }
  bool is_emulator() const { return serial_.starts_with("emulator-"); }
  // Fails with the reason if the device is no longer ready for commands.
  Result<> check_present() const;

  // Returns stdout and stderr together, trimmed.
  Result<std::string> shell(const std::string& command) const;
  Result<std::string> property(const std::string& name) const;
  Result<> set_property(const std::string& name, const std::string& value) const;

  // To a port on the device's loopback, without a forward.
  Result<Fd> connect(uint16_t port) const;

  Result<std::vector<PortForward>> forwards(Direction direction) const;
  // Never replaces one that exists.
  Result<> add_forward(Direction direction, uint16_t from, uint16_t to) const;
  Result<> remove_forward(Direction direction, uint16_t from) const;

 private:
  Adb(TcpAddress server, std::string serial) : server_(std::move(server)), serial_(std::move(serial)) {}
  Result<Fd> device_service(const std::string& service) const;
  Result<> change_forward(Direction direction, const std::string& change) const;

  TcpAddress server_;
  std::string serial_;
};

}  // namespace hotprobe::device
