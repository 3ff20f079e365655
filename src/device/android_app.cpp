#include "device/android_app.h"

namespace hotprobe::device {

Result<> AppBuild::check(const std::string& package) const {
  if (runtime == Runtime::mono && !mono_diagnostics) {
    return fail_with_fix(
        package + " was not built with diagnostics: its APK lacks MonoVM's tracing component",
        std::string(kAndroidBuildFix));
  }
  return {};
}

AppBuild parse_apk_listing(std::string_view listing) {
  using enum AppBuild::Runtime;
  return {.runtime = listing.contains("/libcoreclr.so")        ? coreclr
                     : listing.contains("/libmonosgen-2.0.so") ? mono
                     : listing.contains("AndroidManifest.xml") ? other
                                                               : unknown,
          .mono_diagnostics = listing.contains("/libmono-component-diagnostics_tracing.so")};
}

Result<AppBuild> AndroidApp::build() const {
  HP_TRY(const std::string answer, adb_.shell("pm path " + shell_word(package_)));
  const std::vector<std::string> paths = parse_package_paths(answer);
  if (paths.empty()) {
    return fail_with_fix(
        fmt::format("{} is not installed on device {}", package_, adb_.serial()),
        "install it with `dotnet build -t:Run`; the name is the project's ApplicationId, and "
        "`adb shell pm list packages -3` lists those that are there");
  }
  // An app bundle has its libraries in an APK of their own.
  std::string listing;
  for (const std::string& path : paths) {
    HP_TRY(const std::string files, adb_.shell("unzip -l " + shell_word(path)));
    listing += files + '\n';
  }
  return parse_apk_listing(listing);
}

Result<std::vector<uint64_t>> AndroidApp::pids() const {
  HP_TRY(const std::string answer, adb_.shell("pidof " + shell_word(package_)));
  return parse_pids(answer);
}

// `monkey` would be shorter, but it turns the screen's automatic rotation on.
Result<std::string> AndroidApp::launcher_activity() const {
  HP_TRY(const std::string answer,
         adb_.shell("cmd package resolve-activity --brief -c android.intent.category.LAUNCHER " +
                    shell_word(package_)));
  if (auto activity = parse_activity(answer, package_)) return std::move(*activity);
  return fail("{} has no activity that a launcher would start", package_);
}

Result<> AndroidApp::stop() const {
  HP_TRY(const std::string complaint, adb_.shell("am force-stop " + shell_word(package_)));
  if (complaint.contains("Error") || complaint.contains("Exception"))
    return fail("cannot stop {}: {}", package_, complaint.substr(0, 300));
  return {};
}

Result<> AndroidApp::start(const std::string& activity) const {
  HP_TRY(const std::string answer, adb_.shell("am start -n " + shell_word(activity)));
  if (answer.contains("\nError") || answer.starts_with("Error") || answer.contains("Exception:"))
    return fail("cannot start {}: {}", package_, answer.substr(0, 300));
  return {};
}

}  // namespace hotprobe::device
