#include <map>
#include <memory>

#include "base/text.h"
#include "capture/find.h"
#include "cli/commands/commands.h"
#include "cli/usage/offers.h"
#include "reach/drivers.h"
#include "views/page.h"

namespace hotprobe::embedded {
std::string_view bash_completion();
std::string_view zsh_completion();
std::string_view fish_completion();
}  // namespace hotprobe::embedded

namespace hotprobe::cli {
namespace {

constexpr size_t kLongestRemark = 80;

Result<> print_script(const std::string& shell) {
  const std::string name = to_lower(base_name(shell));
  if (name == "bash") return views::print_result(embedded::bash_completion());
  if (name == "zsh") return views::print_result(embedded::zsh_completion());
  if (name == "fish") return views::print_result(embedded::fish_completion());
  return fail_usage("SHELL must be bash, zsh or fish, not '{}'", shell);
}

std::vector<Offer> list_targets() {
  std::map<std::string, std::string> commands;
  capture::for_each_subject(reach::all_drivers(), [&](const runtime::Subject& subject) {
    if (subject.master) return;
    const std::string command = subject.process.command().substr(0, kLongestRemark);
    commands[std::to_string(subject.process.pid())] = command;
    commands["name/" + subject.short_name()] = command;
    if (!subject.container.id.empty()) commands["container/" + subject.container.short_name()] = command;
  });
  std::vector<Offer> offers;
  offers.reserve(commands.size());
  for (const auto& [word, command] : commands) offers.push_back({word, command});
  return offers;
}

Result<> print_offers(const CommandLine& command_line, const std::vector<std::string>& words) {
  std::string lines;
  for (const Offer& offer : offers_for(command_line.describe(), words, list_targets))
    lines += offer.word + (offer.remark.empty() ? "" : "\t") + printable(offer.remark) + "\n";
  return views::print_result(lines);
}

}  // namespace

void add_completion_commands(CommandLine& command_line) {
  const auto shell = std::make_shared<std::string>();
  Command& completion =
      command_line.add("completion", "Print the script that makes a shell's Tab key complete");
  completion.argument("SHELL", *shell, "bash, zsh or fish");
  completion.suggest("SHELL", "bash zsh fish");
  completion.example("  source <(hotprobe completion bash)");
  completion.run([shell] { return print_script(*shell); });

  const auto words = std::make_shared<std::vector<std::string>>();
  Command& complete = command_line.add("complete", "What those scripts call");
  complete.hide();
  complete.trailing_command(*words);
  complete.run([words, &command_line] { return print_offers(command_line, *words); });
}

}  // namespace hotprobe::cli
