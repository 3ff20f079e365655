#include "cli/usage/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"

namespace hotprobe::cli {
namespace {

// The .NET tools also take "--option:value", and "--flag false".
std::vector<std::string> respell_values(const CLI::App& command, const std::vector<std::string>& words) {
  std::vector<std::string> respelt;
  for (std::string word : words) {
    const size_t colon = word.find(':');
    if (word.starts_with("--") && colon != std::string::npos &&
        command.get_option_no_throw(word.substr(0, colon)) != nullptr) {
      word[colon] = '=';
    }
    const CLI::Option* before = !respelt.empty() && respelt.back().starts_with("--")
                                    ? command.get_option_no_throw(respelt.back())
                                    : nullptr;
    const std::string lower = to_lower(word);
    if (before != nullptr && before->get_expected_min() == 0 && (lower == "true" || lower == "false")) {
      respelt.back() += "=" + lower;
    } else {
      respelt.push_back(std::move(word));
    }
  }
  return respelt;
}

}  // namespace

void Command::option(const std::string& names, const std::string& value_name, std::string& value,
                     const std::string& help) {
  app_->add_option(names, value, help)->option_text(value_name);
}

void Command::option(const std::string& names, const std::string& value_name,
                     std::vector<std::string>& values, const std::string& help) {
  app_->add_option(names, values, help)->option_text(value_name)->allow_extra_args(false);
}

void Command::option(const std::string& names, const std::string& value_name, int& value, int least, int most,
                     const std::string& help) {
  app_->add_option(names, value, help)->option_text(value_name)->check(CLI::Range(least, most));
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help);
}

void Command::argument(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->option_text(" ")->required();
}

void Command::optional_argument(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->option_text(" ");
}

void Command::further_arguments(const std::string& name, std::vector<std::string>& values,
                                const std::string& help) {
  app_->add_option(name, values, help)->option_text("...");
}

void Command::alias(const std::string& name) {
  app_->alias(name);
}

void Command::example(const std::string& text) {
  examples_ = text;
  app_->footer("Examples:\n" + text);
}

void Command::hide() {
  app_->group("");
}

bool Command::has_option(const std::string& name) const {
  return app_->get_option_no_throw(name) != nullptr;
}

void Command::extend_help(const std::string& name, std::string_view after, std::string_view text) {
  CLI::Option* option = app_->get_option(name);
  std::string help = option->get_description();
  option->description(help.insert(help.find(after) + after.size(), text));
}

void Command::make_optional(const std::string& argument) {
  app_->get_option(argument)->required(false);
}

CommandDescription Command::describe() const {
  CommandDescription description{.name = app_->get_name(),
                                 .aliases = app_->get_aliases(),
                                 .summary = app_->get_description(),
                                 .takes_command = trailing_command_ != nullptr};
  for (const std::string_view line : split(examples_, '\n')) description.examples.emplace_back(trim(line));
  for (const CLI::Option* option : app_->get_options()) {
    if (option == app_->get_help_ptr()) continue;
    Parameter parameter{.value = option->get_positional() ? option->get_name() : option->get_option_text(),
                        .help = option->get_description(),
                        .required = option->get_required(),
                        .repeats = option->get_items_expected_max() > 1};
    for (const std::string& letter : option->get_snames()) parameter.spellings.push_back("-" + letter);
    for (const std::string& word : option->get_lnames()) parameter.spellings.push_back("--" + word);
    if (const auto values = suggestions_.find(option->get_name()); values != suggestions_.end()) {
      for (const std::string_view value : split(values->second, ' '))
        parameter.suggestions.emplace_back(value);
    }
    (option->get_positional() ? description.arguments : description.options).push_back(std::move(parameter));
  }
  return description;
}

CommandLine::CommandLine()
    : app_(std::make_unique<CLI::App>(
          "Shows what a running .NET or PHP process is doing, and leaves it as it was.", "hotprobe")) {
  app_->set_version_flag("-V,--version", "hotprobe " HOTPROBE_VERSION);
  app_->require_subcommand(0, 1);
#ifndef HOTPROBE_PORTABLE
  app_->footer("Start with:\n  hotprobe ps\n  hotprobe record PID -d 10s");
#endif
}

CommandLine::~CommandLine() = default;

Command& CommandLine::add(const std::string& name, const std::string& summary) {
  Command& command = *commands_.emplace_back(std::make_unique<Command>());
  command.app_ = app_->add_subcommand(name, summary);
  return command;
}

Command* CommandLine::find(const std::string& name) {
  const auto found =
      std::ranges::find_if(commands_, [&](const auto& c) { return c->app_->check_name(name); });
  return found == commands_.end() ? nullptr : found->get();
}

std::vector<CommandDescription> CommandLine::describe() const {
  std::vector<CommandDescription> descriptions;
  for (const auto& command : commands_) {
    if (!command->app_->get_group().empty()) descriptions.push_back(command->describe());
  }
  return descriptions;
}

Result<> CommandLine::run(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", app_->help());
    return fail_usage("name a command");
  }
  if (arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::string name = arguments.front();
  Command* chosen = find(name);
  if (chosen == nullptr && !name.starts_with('-')) {
    return fail_usage("'{}' is not a command; see hotprobe --help", name);
  }
  if (const auto dashes = std::ranges::find(arguments, "--");
      dashes != arguments.end() && chosen != nullptr) {
    if (chosen->trailing_command_ != nullptr) {
      chosen->trailing_command_->assign(dashes + 1, arguments.end());
      arguments.erase(dashes, arguments.end());
    } else if (chosen->has_option("TARGET")) {
      return fail_usage("{} needs a process that is running, not -- COMMAND", name);
    }
  }

  if (chosen != nullptr) arguments = respell_values(*chosen->app_, arguments);

  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back
    app_->parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    app_->exit(help_or_version);
    return {};
  } catch (const CLI::ParseError& error) {
    return fail_usage("{}; see hotprobe {}--help", error.what(), chosen == nullptr ? "" : name + " ");
  }
  if (chosen == nullptr) return fail_usage("name a command first; see hotprobe --help");
  return chosen->action_();
}

}  // namespace hotprobe::cli
