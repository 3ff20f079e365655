// The command line as data, from which the man page, the reference and the completions are made.
#pragma once

#include <string>
#include <vector>

namespace hotprobe::cli {

// An argument, an option or a flag.
struct Parameter {
  std::vector<std::string> spellings;  // "-o", "--output"; none for an argument
  std::string value;                   // "FILE"; empty for a flag
  std::string help;
  bool required = false;
  bool repeats = false;
  std::vector<std::string> suggestions;
};

struct CommandDescription {
  std::string name;
  std::vector<std::string> aliases;
  std::string summary;
  std::vector<Parameter> arguments;
  std::vector<Parameter> options;
  bool takes_command = false;  // after --
  std::vector<std::string> examples;
};

}  // namespace hotprobe::cli
