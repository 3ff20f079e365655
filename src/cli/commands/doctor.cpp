#include <algorithm>
#include <memory>

#include "base/text.h"
#include "capture/checkup.h"
#include "capture/find.h"
#include "cli/commands/commands.h"
#include "cli/commands/device_checkup.h"
#include "cli/targets/runtime_target.h"
#include "cli/terminal/page.h"
#include "cli/views/process_json.h"

namespace hotprobe::cli {
namespace {

using Status = runtime::Check::Status;
constexpr size_t kDetailIndent = 9;

struct DoctorArguments {
  RuntimeArguments target;
  bool json = false;
};

Cell mark_of(Status status) {
  if (status == Status::ok) return {"ok       ", Style::good};
  return status == Status::warning ? Cell("warning  ", Style::warning) : Cell("FAILED   ", Style::bad);
}

std::string verdict_of(const runtime::Checkup& checkup) {
  return fmt::format("hotprobe record will {}.",
                     checkup.engine.empty() ? "not work until this is fixed" : checkup.outlook);
}

Result<> print_checkup(const runtime::Checkup& checkup) {
  Page page;
  for (const runtime::Check& check : checkup.checks) {
    std::string_view detail = check.detail;
    page.line(
        {mark_of(check.status), {check.name + ": ", Style::strong}, std::string(take_until(detail, '\n'))});
    while (!detail.empty()) page.line({std::string(take_until(detail, '\n'))}, kDetailIndent);
    if (!check.fix.empty()) page.line({{"Fix: ", Style::accent}, check.fix}, kDetailIndent);
  }
  page.gap();
  page.line({{verdict_of(checkup), Style::strong}});
  return page.print();
}

Result<> conclude(const runtime::Checkup& checkup, bool json) {
  HP_CHECK(json ? print_result(checkup_json(checkup) + "\n") : print_checkup(checkup));
  const auto failed = std::ranges::count(checkup.checks, Status::failed, &runtime::Check::status);
  if (failed > 0) return fail("{} of {} checks failed", failed, checkup.checks.size());
  return {};
}

Result<> doctor(runtime::Drivers drivers, const DoctorArguments& arguments) {
  if (arguments.target.target_name().empty())
    return fail_usage("TARGET is required; see hotprobe doctor --help");
  HP_CHECK(arguments.target.check());
  const std::string name = arguments.target.target_name();
  if (is_device_target(name)) {
    HP_TRY(const runtime::Checkup checkup, check_up_device(name, arguments.target.device));
    return conclude(checkup, arguments.json);
  }
  const Result<runtime::Subject> subject = capture::find_subject(drivers, name);
  if (!subject && subject.error().kind == ErrorKind::usage) return Failure(subject.error());
  const Result<> concluded = conclude(capture::check_up(subject), arguments.json);
  return subject ? concluded : Failure(subject.error());
}

}  // namespace

void add_doctor_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto arguments = std::make_shared<DoctorArguments>();
  Command& command = command_line.add("doctor", "Check what works on a process, and say how to fix the rest");
  command.optional_argument("TARGET", arguments->target.name,
                            "A PID, name/NAME, container/ID, android/PACKAGE or ios/DEVICE");
  arguments->target.add_spellings_to(command);
  arguments->target.device.add_to(command);
  command.flag("--json", arguments->json, "Print JSON");
  command.example(
      "  hotprobe doctor 4711\n  hotprobe doctor container/3f2a9c\n  hotprobe doctor "
      "android/com.company.app");
  command.run([drivers, arguments] { return doctor(drivers, *arguments); });
}

}  // namespace hotprobe::cli
