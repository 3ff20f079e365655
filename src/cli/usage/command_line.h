// Declares commands and their flags. CLI11 stays behind this header, because each file that includes it takes
// half a minute to compile.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/usage/description.h"

namespace CLI {
class App;
}

namespace hotprobe::cli {

// The variables given to these functions must live until the command has run.
class Command {
 public:
  // `names` is like "-o,--output". A list takes one value each time that its flag is given.
  void option(const std::string& names, const std::string& value_name, std::string& value,
              const std::string& help);
  void option(const std::string& names, const std::string& value_name, std::vector<std::string>& values,
              const std::string& help);
  void option(const std::string& names, const std::string& value_name, int& value, int least, int most,
              const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  void argument(const std::string& name, std::string& value, const std::string& help);
  void optional_argument(const std::string& name, std::string& value, const std::string& help);
  void further_arguments(const std::string& name, std::vector<std::string>& values, const std::string& help);
  // The values, with spaces between them, that a shell offers for an option or argument.
  void suggest(const std::string& name, std::string values) { suggestions_[name] = std::move(values); }
  void alias(const std::string& name);
  // Accepts `-- COMMAND ARGS...` at the end.
  void trailing_command(std::vector<std::string>& words) { trailing_command_ = &words; }
  void example(const std::string& text);
  void run(std::function<Result<>()> action) { action_ = std::move(action); }
  // Leaves the command out of --help.
  void hide();

  // For what several commands share without knowing of it.
  bool has_option(const std::string& name) const;
  void make_optional(const std::string& argument);
  void extend_help(const std::string& name, std::string_view after, std::string_view text);

 private:
  friend class CommandLine;
  CommandDescription describe() const;

  CLI::App* app_ = nullptr;
  std::vector<std::string>* trailing_command_ = nullptr;
  std::function<Result<>()> action_;
  std::map<std::string, std::string> suggestions_;
  std::string examples_;
};

class CommandLine {
 public:
  CommandLine();
  ~CommandLine();
  Command& add(const std::string& name, const std::string& summary);
  // Those that --help lists.
  std::vector<CommandDescription> describe() const;

  // Parses, then runs the chosen command or prints help.
  Result<> run(std::vector<std::string> arguments);

 private:
  // Null if there is none of that name.
  Command* find(const std::string& name);

  std::unique_ptr<CLI::App> app_;
  std::vector<std::unique_ptr<Command>> commands_;
};

}  // namespace hotprobe::cli
