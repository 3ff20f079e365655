#include <gmock/gmock.h>

#include <cstdio>

#include "base/file.h"
#include "device/android_app.h"
#include "device/change_note.h"
#include "support/property.h"

namespace hotprobe::device {
namespace {

using ::testing::ElementsAre;
using testing::for_seeds;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Random;

std::string choice_of(std::string_view list, std::string_view serial = "") {
  const auto chosen = choose_android_device(parse_device_list(list), serial);
  return chosen ? *chosen : chosen.error().message + ". " + chosen.error().fix;
}

TEST(Adb, LengthsAreFourHexDigits) {
  EXPECT_EQ(encode_adb_request("host:devices"), "000chost:devices");
  EXPECT_FALSE(encode_adb_request(std::string(65536, 'x')));
  for (const char* digits : {"", "00c", "0000c", "-001", "0x10", "HTTP"})
    EXPECT_FALSE(parse_adb_length(digits));
  for_seeds(200, [](Random& random) {
    const std::string service = random.bytes(2000);
    EXPECT_EQ(parse_adb_length(encode_adb_request(service)->substr(0, 4)), service.size());
  });
}

TEST(Adb, ChoosesTheOnlyDeviceOrSaysWhyNot) {
  EXPECT_EQ(choice_of("R58M\tdevice\r\n\r\n"), "R58M");
  EXPECT_EQ(choice_of("emulator-5554\toffline\nR58M\tdevice\n"), "R58M");
  EXPECT_EQ(choice_of("A\tdevice\nB\tdevice\n", "B"), "B");
  EXPECT_THAT(choice_of("A\tdevice\nB\tunauthorized\n"), HasSubstr("one of: A, B"));
  EXPECT_THAT(choice_of("A\toffline\n"), HasSubstr("device A is offline"));
  EXPECT_THAT(choice_of("A\tno permissions (user in plugdev group)\n"), HasSubstr("udev"));
}

TEST(Adb, ListsReadAsTheyWereWritten) {
  for_seeds(300, [](Random& random) {
    const char* line_end = random.one_in(2) ? "\n" : "\r\n";
    std::string devices_text;
    std::string forwards_text;
    std::vector<AndroidDevice> devices;
    std::vector<PortForward> forwards;
    for (uint64_t lines = random.below(5); lines > 0; --lines) {
      const std::string serial = "s" + random.text_from("aZ09.:-_", 20);
      devices.emplace_back(serial, random.one_in(2) ? "device" : "no permissions; see [url]");
      devices_text += serial + "\t" + devices.back().state + line_end;
      forwards.emplace_back(serial, 1 + random.below(65535), random.below(65536));
      forwards_text += fmt::format("{0} tcp:{1} tcp:{2}{3}{0} localabstract:x tcp:1{3}", serial,
                                   forwards.back().from, forwards.back().to, line_end);
    }
    EXPECT_EQ(parse_device_list(devices_text), devices);
    EXPECT_EQ(parse_forward_list(forwards_text), forwards);
    for (const PortForward& forward : parse_forward_list(random.damaged(forwards_text)))
      EXPECT_NE(forward.from, 0);
  });
}

TEST(Shell, AnswersAreToldFromComplaints) {
  EXPECT_THAT(parse_pids("4711 815\r\n"), ElementsAre(4711, 815));
  EXPECT_THAT(parse_pids("/system/bin/sh: 1 pidof: not found"), IsEmpty());
  EXPECT_THAT(parse_package_paths("WARNING: linker\npackage:/data/app/~~a==/base.apk\r\n"),
              ElementsAre("/data/app/~~a==/base.apk"));
  EXPECT_EQ(parse_activity("priority=0\r\ncom.a/.Main\r\n", "com.a"), "com.a/.Main");
  EXPECT_FALSE(parse_activity("android/com.android.internal.app.ResolverActivity", "com.a"));
  EXPECT_FALSE(parse_activity("No activity found", "com.a"));
}

TEST(Shell, OnlyAMonoBuildWithoutItsComponentIsRefused) {
  const std::string mono = " 9 AndroidManifest.xml\n 9 lib/x86/libmonosgen-2.0.so\n";
  EXPECT_FALSE(parse_apk_listing(mono).check("a"));
  EXPECT_TRUE(parse_apk_listing(mono + " 9 lib/x86/libmono-component-diagnostics_tracing.so").check("a"));
  EXPECT_EQ(parse_apk_listing(" 9 AndroidManifest.xml").runtime, AppBuild::Runtime::other);
  EXPECT_EQ(parse_apk_listing("sh: unzip: not found").runtime, AppBuild::Runtime::unknown);
  EXPECT_TRUE(parse_apk_listing("sh: unzip: not found").check("a"));
}

TEST(Shell, ARealOneReadsEachWordBackUnchanged) {
  Random random(1);
  std::string command = "printf '%s\\0'";
  std::string expected;
  for (int i = 0; i < 300; ++i) {
    const std::string word = random.text_from("z-'\"\\$`;&|*?~ \n(#=", 8);
    command += " " + shell_word(word);
    expected += word + '\0';
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> shell(popen(command.c_str(), "r"), pclose);
  EXPECT_EQ(read_to_end(fileno(shell.get()), 1 << 20), expected);
}

TEST(ChangeNote, ACutNoteKeepsItsWholeRecords) {
  for_seeds(500, [](Random& random) {
    std::string note;
    std::vector<Change> whole;
    const size_t cut = random.below(120);
    for (int i = 0; i < 5; ++i) {
      const auto text = [&] { return random.text_from("pr \n'9", 12); };
      const Change change{static_cast<Change::Kind>("pfr"[random.below(3)]), text(), text(), text()};
      note += encode_change(change);
      if (note.size() <= cut) whole.push_back(change);
    }
    EXPECT_EQ(parse_changes(note.substr(0, cut)), whole);
  });
}

}  // namespace
}  // namespace hotprobe::device
