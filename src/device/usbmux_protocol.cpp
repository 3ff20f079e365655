#include "device/usbmux_protocol.h"

#include <algorithm>
#include <bit>
#include <pugixml.hpp>
#include <set>

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::device {
namespace {

struct Header {
  uint32_t size;
  uint32_t version;
  uint32_t type;
  uint32_t tag;
};
constexpr uint32_t kVersion = 1;
constexpr uint32_t kPlistType = 8;
constexpr size_t kLongestMessage = 1 << 20;

Failure not_usbmux() {
  return fail("the answer is not in usbmuxd's protocol");
}

std::string encode(std::string_view type, std::string_view entries) {
  const std::string plist = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>"
      "<key>MessageType</key><string>{}</string><key>ProgName</key><string>hotprobe</string>"
      "<key>ClientVersionString</key><string>hotprobe</string>"
      "<key>kLibUSBMuxVersion</key><integer>3</integer>{}</dict></plist>\n",
      type, entries);
  std::string message;
  append_raw(message, Header{static_cast<uint32_t>(sizeof(Header) + plist.size()), kVersion, kPlistType, 1});
  return message + plist;
}

// The result is empty, and safe to use, if there is no such entry.
pugi::xml_node entry(pugi::xml_node dictionary, std::string_view name) {
  for (const pugi::xml_node key : dictionary.children("key")) {
    if (key.child_value() == name) return key.next_sibling();
  }
  return {};
}

std::optional<uint32_t> number(pugi::xml_node dictionary, std::string_view name) {
  return parse_number<uint32_t>(trim(entry(dictionary, name).child_value()));
}

pugi::xml_node load_dictionary(pugi::xml_document& document, std::string_view plist) {
  if (!document.load_buffer(plist.data(), plist.size(), pugi::parse_default, pugi::encoding_utf8)) return {};
  return document.child("plist").child("dict");
}

std::string comparable(std::string_view udid) {
  std::string text = to_lower(udid);
  std::erase(text, '-');
  return text;
}

}  // namespace

std::string encode_list_devices() {
  return encode("ListDevices", "");
}

std::string encode_connect(uint32_t device_id, uint16_t port) {
  return encode("Connect", fmt::format("<key>DeviceID</key><integer>{}</integer>"
                                       "<key>PortNumber</key><integer>{}</integer>",
                                       device_id, std::byteswap(port)));
}

Result<size_t> parse_usbmux_header(std::string_view header) {
  const auto [size, version, type, tag] = ByteReader(header).read<Header>();
  if (version != kVersion || type != kPlistType || size < sizeof(Header) || size > kLongestMessage)
    return not_usbmux();
  return size - sizeof(Header);
}

Result<std::vector<IosDevice>> parse_ios_devices(std::string_view plist) {
  pugi::xml_document document;
  const pugi::xml_node list = entry(load_dictionary(document, plist), "DeviceList");
  if (std::string_view(list.name()) != "array") return not_usbmux();
  std::vector<IosDevice> devices;
  for (const pugi::xml_node item : list.children("dict")) {
    const pugi::xml_node properties = entry(item, "Properties");
    const auto id = number(properties, "DeviceID");
    const std::string udid = entry(properties, "SerialNumber").child_value();
    if (!id || udid.empty()) return not_usbmux();
    devices.emplace_back(*id, udid,
                         std::string_view(entry(properties, "ConnectionType").child_value()) == "USB");
  }
  return devices;
}

Result<UsbmuxResult> parse_usbmux_result(std::string_view plist) {
  pugi::xml_document document;
  const auto result = number(load_dictionary(document, plist), "Number");
  if (!result) return not_usbmux();
  return static_cast<UsbmuxResult>(*result);
}

Result<IosDevice> choose_ios_device(std::vector<IosDevice> devices, std::string_view name) {
  if (devices.empty())
    return fail_with_fix("no iOS device is connected", "plug one in, unlock it, and trust this computer");
  std::ranges::stable_sort(devices, std::greater(), &IosDevice::usb);
  std::set<std::string> seen;
  std::vector<IosDevice> matches;
  std::string udids;
  for (const IosDevice& device : devices) {
    const std::string udid = comparable(device.udid);
    if (!seen.insert(udid).second) continue;
    udids += (udids.empty() ? "" : ", ") + device.udid;
    if (udid.starts_with(comparable(name))) matches.push_back(device);
  }
  if (matches.size() == 1) return matches.front();
  return fail_with_fix(matches.empty() ? fmt::format("no iOS device has a UDID that starts with '{}'", name)
                                       : fmt::format("{} iOS devices could be meant", matches.size()),
                       "name one of: " + udids);
}

}  // namespace hotprobe::device
