#pragma once

#include <memory>

#include "device/adb.h"
#include "device/change_note.h"
#include "device/sockets.h"

namespace hotprobe::device {

// Where apps built with EnableDiagnostics connect or listen.
constexpr uint16_t kUsualDevicePort = 9000;

// All that one run changes on an Android device. Each change is noted first, and is put back at the end, or
// by the next run after a kill. One that somebody has overwritten since is theirs, and stays.
class AndroidChanges {
 public:
  // Puts back what earlier runs left on this device.
  static Result<std::unique_ptr<AndroidChanges>> begin(const Adb& adb, const Observer& observer);
  AndroidChanges(Adb adb, ChangeNote note, Observer observer, bool found_leftovers);
  ~AndroidChanges();

  const Adb& adb() const { return adb_; }
  bool found_leftovers() const { return found_leftovers_; }

  Result<> set_property(const std::string& name, const std::string& value);
  void restore_properties();

  // Both use a forward that exists and fits, and leave it. Port 0 of the host is any free one.
  //
  // The adb server aborts if the device calls through a reverse forward that it is just removing, and a
  // runtime calls again and again while nobody listens. So keep listening until this object has gone.
  Result<TcpListener> listen_behind(uint16_t device_port, TcpAddress host);
  Result<TcpAddress> forward_to(uint16_t device_port, TcpAddress host);

  // A device forgets its forwards when it is unplugged. Call this now and then.
  void renew_forwards();

 private:
  struct Needed {
    Direction direction;
    uint16_t from;
    uint16_t to;
  };
  Result<> ensure(const Needed& needed);

  Adb adb_;
  ChangeNote note_;
  Observer observer_;
  bool found_leftovers_;
  std::vector<Change> made_;
  std::vector<Needed> needed_;
  bool unplugged_ = false;
};

}  // namespace hotprobe::device
