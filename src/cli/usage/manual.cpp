#include "cli/usage/manual.h"

#include <array>

#include "base/result.h"

namespace hotprobe::cli {
namespace {

struct Term {
  std::string_view name;
  std::string_view meaning;
};

constexpr std::array kTargets = std::to_array<Term>({
    {"4711", "That process."},
    {"name/Shop", "The process whose program, main assembly or script has that name."},
    {"container/3f2a9c", "The process in the container with that id or Docker name."},
    {"pod/NAME, deploy/NAME", "A pod, or all replicas of a deployment, through kubectl."},
    {"android/PACKAGE, ios/DEVICE", "An app on a phone."},
    {"--diagnostic-port PATH", "A runtime that connects to this socket, or with PATH,connect listens on it."},
    {"-- COMMAND", "Starts the command."},
});

constexpr std::array kExitStatuses = std::to_array<Term>({
    {"0", "Success. That includes a file that was salvaged and is marked partial."},
    {"1", "A failure."},
    {"2", "A wrong command line or setting."},
});

constexpr std::array kEnvironment = std::to_array<Term>({
    {"HOTPROBE_TOKEN", "The token for a server."},
    {"HOTPROBE_STATE_DIR", "The folder for the journal of changes to targets, and for the agent's status."},
    {"HOTPROBE_IMAGE", "The image of the short-lived pod that profiles a pod."},
    {"HOTPROBE_AGENT_NAMESPACE", "The namespace of the agents in a cluster."},
    {"HOTPROBE_STORE", "The server's store, where --store would show its password."},
    {"HOTPROBE_READ_TOKEN, HOTPROBE_WRITE_TOKEN", "The tokens that the server accepts."},
    {"NO_COLOR", "If set, output has no colour."},
});

constexpr std::string_view kConventions =
    "Results go to stdout; progress and warnings go to stderr. Durations read 500ms, 30s, 5m, 00:00:30 or "
    "plain seconds. Sizes read 500MB or 10GiB. Ctrl-C, SIGTERM and SIGHUP mean: stop, clean up and save.";

std::string synopsis(const CommandDescription& command) {
  std::string text = "hotprobe " + command.name;
  for (const Parameter& argument : command.arguments) {
    text += argument.required ? " " + argument.value : " [" + argument.value + "]";
    if (argument.repeats) text += "...";
  }
  if (!command.options.empty()) text += " [OPTIONS]";
  return command.takes_command ? text + " [-- COMMAND...]" : text;
}

std::string heading_of(const Parameter& parameter) {
  std::string text;
  for (const std::string& spelling : parameter.spellings) text += (text.empty() ? "" : ", ") + spelling;
  return text + (text.empty() || parameter.value.empty() ? "" : " ") + parameter.value;
}

std::string summary_of(const CommandDescription& command) {
  std::string text = command.summary + ".";
  for (const std::string& alias : command.aliases) text += fmt::format(" Also called {}.", alias);
  return text;
}

class Document {
 public:
  virtual ~Document() = default;
  virtual void section(std::string_view title) = 0;
  virtual void subsection(std::string_view title) = 0;
  virtual void paragraph(std::string_view words) = 0;
  virtual void code(std::span<const std::string> lines) = 0;
  virtual void terms(std::span<const Term> list) = 0;

  std::string text;
};

class Roff final : public Document {
 public:
  void section(std::string_view title) override {
    text += ".SH ";
    for (const char c : title) text += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    text += '\n';
  }
  void subsection(std::string_view title) override { text += ".SS " + escaped(title) + "\n"; }
  void paragraph(std::string_view words) override { text += ".PP\n" + escaped(words) + "\n"; }
  void code(std::span<const std::string> lines) override {
    text += ".PP\n.RS 4\n.EX\n";
    for (const std::string& line : lines) text += escaped(line) + "\n";
    text += ".EE\n.RE\n";
  }
  void terms(std::span<const Term> list) override {
    for (const Term& term : list)
      text += fmt::format(".TP\n\\fB{}\\fR\n{}\n", escaped(term.name), escaped(term.meaning));
  }

 private:
  // Hyphens and quotes must stay what a shell reads when they are copied.
  static std::string escaped(std::string_view words) {
    std::string out = words.starts_with('.') ? "\\&" : "";
    for (const char c : words) {
      switch (c) {
        case '\\':
          out += "\\e";
          break;
        case '-':
          out += "\\-";
          break;
        case '\'':
          out += "\\(aq";
          break;
        case '`':
          out += "\\(ga";
          break;
        case '~':
          out += "\\(ti";
          break;
        default:
          out += c;
      }
    }
    return out;
  }
};

class Markdown final : public Document {
 public:
  void section(std::string_view title) override { text += fmt::format("\n## {}\n", title); }
  void subsection(std::string_view title) override { text += fmt::format("\n### {}\n", title); }
  void paragraph(std::string_view words) override { text += "\n" + escaped(words) + "\n"; }
  void code(std::span<const std::string> lines) override {
    text += "\n```sh\n";
    for (const std::string& line : lines) text += line + "\n";
    text += "```\n";
  }
  void terms(std::span<const Term> list) override {
    text += "\n| | |\n|---|---|\n";
    for (const Term& term : list) {
      text += "| `";
      for (const char c : term.name) text += c == '|' ? "\\|" : std::string(1, c);
      text += fmt::format("` | {} |\n", escaped(term.meaning));
    }
  }

 private:
  static std::string escaped(std::string_view words) {
    std::string out;
    for (const char c : words) {
      if (std::string_view("\\*|<[").contains(c)) out += '\\';
      out += c;
    }
    return out;
  }
};

void write_command(Document& document, const CommandDescription& command) {
  document.subsection(command.name);
  document.paragraph(summary_of(command));
  document.code(std::array{synopsis(command)});
  std::vector<Parameter> parameters = command.arguments;
  parameters.insert(parameters.end(), command.options.begin(), command.options.end());
  std::vector<std::string> headings(parameters.size());
  std::vector<Term> terms(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    headings[i] = heading_of(parameters[i]);
    terms[i] = {headings[i], parameters[i].help};
  }
  document.terms(terms);
  document.paragraph("For example:");
  document.code(command.examples);
}

void write_manual(Document& document, std::span<const CommandDescription> commands) {
  document.section("Targets");
  document.terms(kTargets);
  document.section("Commands");
  for (const CommandDescription& command : commands) write_command(document, command);
  document.section("Exit status");
  document.terms(kExitStatuses);
  document.section("Environment");
  document.terms(kEnvironment);
}

}  // namespace

std::string man_page(std::span<const CommandDescription> commands) {
  Roff page;
  page.text = ".TH HOTPROBE 1 \"\" \"hotprobe " HOTPROBE_VERSION "\"\n.nh\n.ad l\n";
  page.text += ".SH NAME\nhotprobe \\- show what a running .NET or PHP process is doing\n";
  page.text += ".SH SYNOPSIS\n.B hotprobe\n.I COMMAND\n.RI [ OPTIONS ]\n";
  page.section("Description");
  page.paragraph(
      "hotprobe profiles a process on a host, in a container, in a Kubernetes pod or on a phone. It needs no "
      "restart and no change to the image, and it leaves the process as it was.");
  page.paragraph(kConventions);
  write_manual(page, commands);
  page.section("See also");
  page.paragraph("The whole manual is in share/doc/hotprobe, beside the folder of this page.");
  return std::move(page.text);
}

std::string markdown_reference(std::span<const CommandDescription> commands) {
  Markdown page;
  page.text = "# Command reference\n\n<!-- Written by `make reference`, from the commands' own help. -->\n";
  page.paragraph(kConventions);
  write_manual(page, commands);
  return std::move(page.text);
}

}  // namespace hotprobe::cli
