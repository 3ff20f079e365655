// A client of usbmuxd, at /var/run/usbmuxd or $USBMUXD_SOCKET_ADDRESS (UNIX:PATH or HOST:PORT).
#pragma once

#include "base/fd.h"
#include "device/usbmux_protocol.h"

namespace hotprobe::device {

// See choose_ios_device for `name`.
Result<IosDevice> find_ios_device(std::string_view name);

// Fails with the reason if it has gone.
Result<IosDevice> check_ios_device_present(const std::string& udid);

// Fails with ECONNREFUSED if nothing listens on that port of the device.
Result<Fd> connect_to_ios_device(const std::string& udid, uint16_t port);

}  // namespace hotprobe::device
