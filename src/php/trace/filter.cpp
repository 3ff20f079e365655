#include "php/trace/filter.h"

#include "base/text.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {

Result<> Filter::add(Kind kind, std::string_view typed) {
  std::string glob(trim(typed));
  if (kind == Kind::url) {
    if (const size_t scheme = glob.find("://"); scheme != std::string::npos)
      glob.erase(0, glob.find('/', scheme + 3));
    if (glob.contains('?')) return fail_usage("'{}' has a query string, but only paths are traced", typed);
    if (!glob.empty() && !glob.contains('*')) glob = '*' + glob + '*';
  } else {
    if (glob.starts_with('\\')) glob.erase(0, 1);
    if (glob.ends_with("()")) glob.resize(glob.size() - 2);
    if (const size_t arrow = glob.find("->"); arrow != std::string::npos) glob.replace(arrow, 2, "::");
    if (glob.ends_with("::")) glob += '*';
    if (glob.contains("::")) kind = Kind::any_name;
  }
  if (glob.empty() || glob.contains('\n')) return fail_usage("'{}' is not a pattern", typed);
  constexpr size_t kMaxBytes = sizeof(wire::php::Settings::filter);
  if (encoded_.size() + glob.size() + 2 >= kMaxBytes)
    return fail_usage("the patterns together must be shorter than {} bytes", kMaxBytes);
  encoded_ += static_cast<char>(kind) + glob + '\n';
  has_urls_ |= kind == Kind::url;
  return {};
}

Result<> Filter::add_phptrace(std::string_view typed) {
  std::string type;
  std::string_view content;
  for (std::string_view part : split(typed, ',')) {
    const std::string key = to_lower(trim(take_until(part, '=')));
    if (key == "type") {
      type = to_lower(trim(part));
    } else if (key == "content") {
      content = trim(part);
    } else {
      type.clear();
      break;
    }
  }
  if (content.empty() || (type != "url" && type != "function" && type != "class"))
    return fail_usage("-f takes type=url|function|class,content=TEXT, not '{}'", typed);
  if (type == "url") return add(Kind::url, content);
  if (content.starts_with('\\')) content.remove_prefix(1);
  return add(type == "class" ? Kind::class_name : Kind::function, fmt::format("*{}*", content));
}

}  // namespace hotprobe::php::trace
