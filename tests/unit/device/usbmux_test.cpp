#include <gmock/gmock.h>

#include "device/usbmux_protocol.h"
#include "support/property.h"

namespace hotprobe::device {
namespace {

using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

std::string plist_of(const std::vector<IosDevice>& devices) {
  std::string items;
  for (const IosDevice& device : devices) {
    items += fmt::format(
        "<dict>\n\t<key>DeviceID</key><integer>{0}</integer><key>Properties</"
        "key>\n<dict><key>ConnectionType</key>\n"
        "<string>{1}</string><key>DeviceID</key><integer>{0}</integer><key>NetworkAddress</key><data>EAI=</"
        "data>"
        "<key>SerialNumber</key><string>{2}</string></dict></dict>",
        device.id, device.usb ? "USB" : "Network", device.udid);
  }
  return "<?xml version=\"1.0\"?>\n<!DOCTYPE plist PUBLIC \"-//Apple//DTD PLIST 1.0//EN\" \"plist.dtd\">\n"
         "<plist version=\"1.0\"><dict><key>DeviceList</key><array>" +
         items + "</array></dict></plist>";
}

TEST(Usbmux, ConnectHasThePortInNetworkOrder) {
  const std::string message = encode_connect(7, 9000);
  EXPECT_EQ(parse_usbmux_header(message), message.size() - kUsbmuxHeaderBytes);
  EXPECT_THAT(message, HasSubstr("<key>PortNumber</key><integer>10275</integer>"));
}

TEST(Usbmux, RefusesWhatIsNotItsProtocol) {
  std::string huge = encode_list_devices();
  huge[3] = 1;
  EXPECT_FALSE(parse_usbmux_header(huge));
  EXPECT_FALSE(parse_usbmux_header("short"));
  const std::string refused = "<plist><dict><key>Number</key><integer>3</integer></dict></plist>";
  EXPECT_EQ(parse_usbmux_result(refused), UsbmuxResult::refused);
  EXPECT_FALSE(parse_ios_devices(refused));
  EXPECT_FALSE(parse_usbmux_result("<plist><dict><key>Number</key></dict></plist>"));

  std::string deep;
  for (int i = 0; i < 150'000; ++i) deep += "<dict>";
  EXPECT_FALSE(parse_ios_devices(deep));
}

TEST(Usbmux, ListsReadAsTheyWereWrittenAndDamageInventsNoDevice) {
  for_seeds(1000, [](Random& random) {
    std::vector<IosDevice> devices(random.below(4));
    for (IosDevice& device : devices)
      device = {static_cast<uint32_t>(random.any()), "0" + random.text_from("0aF-", 40), random.one_in(2)};
    EXPECT_EQ(parse_ios_devices(plist_of(devices)), devices);
    EXPECT_LE(parse_ios_devices(random.damaged(plist_of(devices))).value_or(devices).size(), devices.size());
  });
}

TEST(Usbmux, ChoosesByTheStartOfTheUdidAndPrefersTheCable) {
  const IosDevice wifi{1, "00008030-AB", false};
  const IosDevice cable{2, "00008030-AB", true};
  const IosDevice other{3, "00008101-CD", true};
  EXPECT_EQ(choose_ios_device({wifi}, ""), wifi);
  EXPECT_EQ(choose_ios_device({wifi, cable}, ""), cable);
  EXPECT_EQ(choose_ios_device({wifi, other, cable}, "00008030a"), cable);
  EXPECT_THAT(choose_ios_device({wifi, other}, "00008").error().message, HasSubstr("2 iOS devices"));
}

}  // namespace
}  // namespace hotprobe::device
