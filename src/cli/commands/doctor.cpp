#include <algorithm>
#include <memory>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/device_checkup.h"
#include "cli/targets/runtime_target.h"
#include "cli/terminal/page.h"
#include "cli/views/process_json.h"

namespace hotprobe::cli {
namespace {

using Status = capture::Check::Status;
constexpr size_t kDetailIndent = 9;

struct DoctorArguments {
  RuntimeArguments target;
  bool json = false;
};

Cell mark_of(Status status) {
  if (status == Status::ok) return {"ok       ", Style::good};
  return status == Status::warning ? Cell("warning  ", Style::warning) : Cell("FAILED   ", Style::bad);
}

std::string verdict_of(const capture::Checkup& checkup) {
  if (checkup.engine == "probe") return "hotprobe record will work, with the probe: cpu and wall time.";
  if (checkup.engine == "memory") return "hotprobe record will work, from outside: cpu and wall time.";
  if (checkup.engine == "perf") return "hotprobe record will use the perf engine: cpu and wall time.";
  if (checkup.engine == "eventpipe") return "hotprobe record will work, through EventPipe.";
  return "hotprobe record will not work until this is fixed.";
}

Result<> print_checkup(const capture::Checkup& checkup) {
  Page page;
  for (const capture::Check& check : checkup.checks) {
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

Result<> conclude(const capture::Checkup& checkup, bool json) {
  HP_CHECK(json ? print_result(checkup_json(checkup) + "\n") : print_checkup(checkup));
  const auto failed = std::ranges::count(checkup.checks, Status::failed, &capture::Check::status);
  if (failed > 0) return fail("{} of {} checks failed", failed, checkup.checks.size());
  return {};
}

Result<> doctor(const DoctorArguments& arguments) {
  if (arguments.target.target_name().empty())
    return fail_usage("TARGET is required; see hotprobe doctor --help");
  HP_CHECK(arguments.target.check());
  const std::string name = arguments.target.target_name();
  if (is_device_target(name)) {
    HP_TRY(const capture::Checkup checkup, check_up_device(name, arguments.target.device));
    return conclude(checkup, arguments.json);
  }
  const Result<capture::Subject> subject = capture::find_subject(name);
  if (!subject && subject.error().kind == ErrorKind::usage) return Failure(subject.error());
  const Result<> concluded = conclude(capture::check_up(subject), arguments.json);
  return subject ? concluded : Failure(subject.error());
}

}  // namespace

void add_doctor_command(CommandLine& command_line) {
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
  command.run([arguments] { return doctor(*arguments); });
}

}  // namespace hotprobe::cli
