#include "php/names/frame_namer.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "php/names/templates.h"

namespace hotprobe::php::names {
namespace {

constexpr std::string_view kContainer = "Container";
constexpr std::string_view kEvaluated = ") : eval()'d code";

std::optional<target::RootFs> files_of(const target::Process& process) {
  auto files = process.root();
  return files ? std::optional(std::move(*files)) : std::nullopt;
}

// "a.php:12" and "a.php:12$0" give ":12".
std::string_view line_in(std::string_view place) {
  const size_t colon = place.rfind(':');
  return colon == npos ? "" : place.substr(colon, place.find_first_not_of("0123456789", colon + 1) - colon);
}

// Symfony compiles its services into a namespace and a folder such as ContainerA1b2C3d, which change with
// each release. Empty for any other file.
std::string_view container_of(std::string_view path) {
  constexpr size_t kHashSize = 7;
  const std::string_view above = path.substr(0, path.rfind('/'));
  const std::string_view folder = base_name(above);
  const bool is_hashed = folder.starts_with(kContainer) && folder.size() == kContainer.size() + kHashSize &&
                         std::ranges::all_of(folder, [](uint8_t c) { return std::isalnum(c) != 0; });
  return is_hashed && above.contains("cache/") ? folder : "";
}

std::string without_hash(std::string name, std::string_view container) {
  if (const size_t at = name.rfind(container); !container.empty() && at != npos)
    name.replace(at, container.size(), kContainer);
  return name;
}

std::string template_name(const SourceFile& file) {
  return fmt::format("{{template:{}}}", file.name);
}

// In a class that has a file to itself, the class already says which file that is.
std::string closure_name(const Code& code, const SourceFile& file) {
  const std::string_view short_class = code.class_name.substr(code.class_name.rfind('\\') + 1);
  const bool in_own_file = base_name(file.name) == fmt::format("{}.php", short_class);
  return fmt::format("{{closure:{}{}}}", in_own_file ? base_name(file.name) : std::string_view(file.name),
                     line_in(code.function));
}

}  // namespace

FrameNamer::FrameNamer(const target::Process& process) : FrameNamer(files_of(process)) {}

profile::Frame FrameNamer::frame_of(const Code& code) {
  const SourceFile file =
      code.file.empty() ? SourceFile{.owner = profile::Owner::library} : describe(code.file);
  profile::Frame frame{.function = std::string(code.function),
                       .file = std::string(code.file),
                       .kind = profile::FrameKind::script,
                       .owner = file.owner};
  if (code.function == kMainName) return frame;
  if (code.function.empty()) {
    frame.function = fmt::format("{{{}:{}}}", code.file.ends_with(kEvaluated) ? "eval" : "file", file.name);
    return frame;
  }
  frame.class_name = without_hash(class_of(code.class_name, file), container_of(code.file));
  if (code.function.contains("{closure")) {
    frame.function = closure_name(code, file);
  } else if (file.is_template && code.class_name.empty()) {
    const std::string_view plain = template_function(code.function);
    if (plain != code.function) frame.function = template_name(file);
    if (plain != code.function && !plain.empty()) frame.class_name = std::exchange(frame.function, plain);
  }
  // With no cache, the engine evaluates what it has compiled. That does not make it the engine's code.
  if (code.file.ends_with(kEvaluated) && is_template_class(code.class_name))
    frame.owner = profile::Owner::application;
  return frame;
}

// PHP calls evaluated code "FILE(LINE) : eval()'d code", and FILE can be such a name itself.
SourceFile FrameNamer::describe(std::string_view file) {
  std::string lines;
  while (file.ends_with(kEvaluated)) {
    file.remove_suffix(kEvaluated.size());
    const size_t open = file.rfind('(');
    if (open == npos) break;
    lines.insert(0, fmt::format(":{}", file.substr(open + 1)));
    file = file.substr(0, open);
  }
  SourceFile described = tree_.describe(file);
  described.name = without_hash(std::move(described.name), container_of(file)) + lines;
  return described;
}

std::string FrameNamer::class_of(std::string_view name, const SourceFile& file) {
  if (file.is_template && is_template_class(name)) return template_name(file);
  const size_t end = name.find('\0');
  if (end == npos) return std::string(name);
  const std::string_view place = name.substr(end + 1);
  return fmt::format("{}:{}{}", name.substr(0, end), describe(place.substr(0, place.rfind(':'))).name,
                     line_in(place));
}

}  // namespace hotprobe::php::names
