// Takes the place of libusb inside the real usbmuxd, and shows it one iPhone. The phone's bulk endpoints are
// the packets of a socket at $USB_STAND_IN_SOCKET, and it is plugged in while somebody listens there.

#include <libusb-1.0/libusb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <deque>
#include <string_view>
#include <utility>

namespace {

int cable = -1;
uint8_t address = 0;                    // a new one each time that it is plugged in
std::deque<libusb_transfer*> reading;   // wait for a packet
std::deque<libusb_transfer*> finished;  // wait for their callback

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void finish(libusb_transfer* transfer, libusb_transfer_status status, ssize_t length = 0) {
  transfer->status = status;
  transfer->actual_length = static_cast<int>(length);
  finished.push_back(transfer);
}

void plug_in() {
  sockaddr_un phone{.sun_family = AF_UNIX};
  variable("USB_STAND_IN_SOCKET").copy(phone.sun_path, sizeof phone.sun_path - 1);
  cable = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (connect(cable, reinterpret_cast<sockaddr*>(&phone), sizeof phone) != 0) close(std::exchange(cable, -1));
  ++address;
}

// Every string descriptor is the serial number; as the list of languages it does no harm.
void describe(libusb_transfer* transfer) {
  unsigned char* descriptor = libusb_control_transfer_get_data(transfer);
  size_t size = 2;
  for (const char c : variable("USB_STAND_IN_SERIAL")) {
    descriptor[size++] = c;
    descriptor[size++] = 0;
  }
  descriptor[0] = size;
  finish(transfer, LIBUSB_TRANSFER_COMPLETED, static_cast<ssize_t>(size));
}

void receive() {
  while (!reading.empty()) {
    libusb_transfer* transfer = reading.front();
    const ssize_t size = cable < 0 ? 0 : recv(cable, transfer->buffer, transfer->length, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0 && cable >= 0) close(std::exchange(cable, -1));
    reading.pop_front();
    finish(transfer, size > 0 ? LIBUSB_TRANSFER_COMPLETED : LIBUSB_TRANSFER_NO_DEVICE, size);
  }
}

}  // namespace

int libusb_init(libusb_context**) {
  return 0;
}
void libusb_exit(libusb_context*) {}
int libusb_set_option(libusb_context*, libusb_option, ...) {
  return 0;
}
int libusb_has_capability(uint32_t) {
  return 0;
}
void libusb_hotplug_deregister_callback(libusb_context*, libusb_hotplug_callback_handle) {}

ssize_t libusb_get_device_list(libusb_context*, libusb_device*** list) {
  static libusb_device* devices[] = {reinterpret_cast<libusb_device*>(&cable), nullptr};
  if (cable < 0) plug_in();
  *list = devices;
  return cable < 0 ? 0 : 1;
}
void libusb_free_device_list(libusb_device**, int) {}
uint8_t libusb_get_bus_number(libusb_device*) {
  return 1;
}
uint8_t libusb_get_device_address(libusb_device*) {
  return address;
}
int libusb_get_device_speed(libusb_device*) {
  return LIBUSB_SPEED_HIGH;
}
int libusb_get_max_packet_size(libusb_device*, unsigned char) {
  return 512;
}

int libusb_get_device_descriptor(libusb_device*, libusb_device_descriptor* descriptor) {
  *descriptor = {.idVendor = 0x05AC, .idProduct = 0x12A8, .iSerialNumber = 3, .bNumConfigurations = 1};
  return 0;
}

int libusb_get_active_config_descriptor(libusb_device*, libusb_config_descriptor** config) {
  static const libusb_endpoint_descriptor endpoints[] = {{.bEndpointAddress = 0x04},
                                                         {.bEndpointAddress = 0x85}};
  static const libusb_interface_descriptor multiplexer{.bNumEndpoints = 2,
                                                       .bInterfaceClass = 255,
                                                       .bInterfaceSubClass = 254,
                                                       .bInterfaceProtocol = 2,
                                                       .endpoint = endpoints};
  static const libusb_interface interface{&multiplexer, 1};
  static libusb_config_descriptor only{.bNumInterfaces = 1, .interface = &interface};
  *config = &only;
  return 0;
}
void libusb_free_config_descriptor(libusb_config_descriptor*) {}

int libusb_open(libusb_device* device, libusb_device_handle** handle) {
  *handle = reinterpret_cast<libusb_device_handle*>(device);
  return 0;
}
void libusb_close(libusb_device_handle*) {}
int libusb_get_configuration(libusb_device_handle*, int* configuration) {
  *configuration = 1;
  return 0;
}
int libusb_claim_interface(libusb_device_handle*, int) {
  return 0;
}
int libusb_release_interface(libusb_device_handle*, int) {
  return 0;
}

libusb_transfer* libusb_alloc_transfer(int) {
  return static_cast<libusb_transfer*>(std::calloc(1, sizeof(libusb_transfer)));
}
void libusb_free_transfer(libusb_transfer* transfer) {
  std::free(transfer);
}

int libusb_submit_transfer(libusb_transfer* transfer) {
  if (transfer->type == LIBUSB_TRANSFER_TYPE_CONTROL) {
    describe(transfer);
  } else if ((transfer->endpoint & LIBUSB_ENDPOINT_IN) != 0) {
    reading.push_back(transfer);
  } else {
    // An empty packet would read as the end of the socket.
    if (transfer->length > 0) send(cable, transfer->buffer, transfer->length, MSG_NOSIGNAL);
    finish(transfer, LIBUSB_TRANSFER_COMPLETED, transfer->length);
  }
  return 0;
}

int libusb_cancel_transfer(libusb_transfer* transfer) {
  if (std::erase(reading, transfer) > 0) finish(transfer, LIBUSB_TRANSFER_CANCELLED);
  return 0;
}

// usbmuxd frees the list.
const libusb_pollfd** libusb_get_pollfds(libusb_context*) {
  static libusb_pollfd entry;
  entry = {cable, static_cast<short>(finished.empty() ? POLLIN : POLLOUT)};
  auto** list = static_cast<const libusb_pollfd**>(std::calloc(2, sizeof(void*)));
  if (cable >= 0) list[0] = &entry;
  return list;
}
int libusb_get_next_timeout(libusb_context*, timeval*) {
  return 0;
}

int libusb_handle_events_timeout(libusb_context*, timeval*) {
  receive();
  while (!finished.empty()) {
    libusb_transfer* transfer = finished.front();
    finished.pop_front();
    transfer->callback(transfer);
  }
  return 0;
}
