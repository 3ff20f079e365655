// What a device's shell can tell about an app, and do to it.
#pragma once

#include "device/adb.h"

namespace hotprobe::device {

struct AppBuild {
  enum class Runtime : uint8_t { unknown, other, mono, coreclr };
  Runtime runtime = Runtime::unknown;  // unknown before Android 9, which has no unzip
  bool mono_diagnostics = false;

  // Fails if it is certain that the app cannot be reached.
  Result<> check(const std::string& package) const;
};

// From the names of the files in its APKs.
AppBuild parse_apk_listing(std::string_view listing);

constexpr std::string_view kAndroidBuildFix =
    "build it with -p:EnableDiagnostics=true (.NET 8: -p:AndroidEnableProfiler=true), and install it again";

class AndroidApp {
 public:
  AndroidApp(Adb adb, std::string package) : adb_(std::move(adb)), package_(std::move(package)) {}

  const Adb& adb() const { return adb_; }
  const std::string& package() const { return package_; }

  // Fails if it is not installed.
  Result<AppBuild> build() const;
  // None if it is not running.
  Result<std::vector<uint64_t>> pids() const;
  Result<std::string> launcher_activity() const;
  Result<> stop() const;
  Result<> start(const std::string& activity) const;

 private:
  Adb adb_;
  std::string package_;
};

}  // namespace hotprobe::device
