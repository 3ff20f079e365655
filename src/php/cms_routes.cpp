#include "php/cms_routes.h"

#include <algorithm>

#include "base/text.h"
#include "net/http.h"
#include "php/route_finder.h"
#include "profile/endpoint_path.h"

namespace hotprobe::php {
namespace {

constexpr size_t kLongestAction = 60;
constexpr std::string_view kSpecialNamespace = "-1";

const Call* find_call(const Stack& stack, const auto& is_wanted) {
  const auto found =
      std::ranges::find_if(stack.calls, [&](const Call& call) { return is_wanted(*call.function); });
  return found != stack.calls.end() ? &*found : nullptr;
}

bool runs_file(const Stack& stack, std::string_view ending) {
  return find_call(stack, [&](const Function& function) {
           return function.name.empty() && function.file.ends_with(ending);
         }) != nullptr;
}

// A client chooses it, so it may be a token, or anything else.
std::string as_word(std::string_view text) {
  const auto is_plain = [](uint8_t c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c >= 0x80; };
  return std::ranges::all_of(text, is_plain) ? profile::fold_path(text) : "{id}";
}

std::string decoded(std::string_view text) {
  return net::percent_decode(text).value_or(std::string(text));
}

std::string rest_route(const Stack& stack, std::string_view path, const Value& asked, Snapshot& snapshot,
                       const Layout& layout) {
  const Call* handling = find_call(stack, [](const Function& function) {
    return function.name == "respond_to_request" && function.class_name == "WP_REST_Server";
  });
  const std::string pattern =
      handling != nullptr ? Value::argument_of(snapshot, layout, *handling, 1).text() : "";
  if (pattern.empty()) return "";
  if (path.ends_with('/')) path.remove_suffix(1);
  const std::string tail = asked.text();
  return profile::fold_path(path.ends_with(tail) ? path.substr(0, path.size() - tail.size()) : "/wp-json") +
         template_of_pattern(pattern);
}

std::string rule_route(std::string_view path, std::string_view matched_query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (std::string_view value : split(matched_query, '&')) {
    const std::string_view name = take_until(value, '=');
    // The rule encodes what it takes from the path once more.
    std::string plain = decoded(decoded(value));
    if (plain.starts_with('/')) plain.erase(0, 1);
    parameters.emplace_back(name, std::move(plain));
  }
  return valid_utf8(profile::fold_path(rebuild_route(decoded(path), parameters)));
}

}  // namespace

std::string template_of_pattern(std::string_view pattern) {
  constexpr std::string_view kGroup = "(?P<";
  std::string route;
  for (size_t start = 0; (start = pattern.find(kGroup)) != npos;) {
    route += pattern.substr(0, start);
    pattern.remove_prefix(start + kGroup.size());
    route += fmt::format("{{{}}}", take_until(pattern, '>'));
    size_t end = 0;
    for (int depth = 1, in_class = 0; end < pattern.size() && depth > 0; ++end) {
      const char c = pattern[end];
      if (c == '\\') ++end;
      if (c == '[' || c == ']') in_class = c == '[' ? 1 : 0;
      if (in_class == 0) depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    }
    pattern.remove_prefix(std::min(end, pattern.size()));
  }
  return route.append(pattern);
}

std::string wordpress_route(const Stack& stack, std::string_view path, Snapshot& snapshot,
                            const Layout& layout, const Globals& globals) {
  const std::string& script = stack.calls.front().function->file;
  if (script.ends_with("/wp-admin/admin-ajax.php") || script.ends_with("/wp-admin/admin-post.php")) {
    // $_POST and $_GET lie before $_SERVER.
    for (const uint64_t before : {3, 2}) {
      const Value given(snapshot, layout, globals.core + layout.core_server - before * kValueSize);
      if (const std::string action = given["action"].text(kLongestAction); !action.empty())
        return fmt::format("{}?action={}", profile::fold_path(path), as_word(action));
    }
    return "";
  }
  if (!runs_file(stack, "/wp-blog-header.php") || runs_file(stack, "/wp-settings.php")) return "";
  const Value wp = Value::global(snapshot, layout, globals, "wp");
  const Value variables = wp["query_vars"];
  if (const Value asked = variables["rest_route"]; asked.type() == Type::string)
    return rest_route(stack, path, asked, snapshot, layout);
  const auto is_past_routing = [](const Function& function) {
    return function.class_name == "WP"
               ? function.name != "main" && function.name != "init" && function.name != "parse_request"
               : function.file.ends_with("/template-loader.php");
  };
  if (find_call(stack, is_past_routing) == nullptr) return "";
  if (const std::string matched = wp["matched_query"].text(); !matched.empty())
    return rule_route(path, matched);
  // Without pretty permalinks, or for a search. WordPress keeps only the names that it knows.
  const auto named = variables.entries();
  return named.empty() ? "" : fmt::format("{}?{}", profile::fold_path(path), named.front().first);
}

std::string mediawiki_route(const Stack& stack, Snapshot& snapshot, const Layout& layout) {
  const Call* entry = find_call(stack, [](const Function& function) {
    return function.name == "execute" &&
           (function.class_name == "ApiMain" || function.class_name == "MediaWiki\\Api\\ApiMain");
  });
  const std::string& script = stack.calls.front().function->file;
  if (entry != nullptr && script.ends_with("/api.php")) {
    const std::string action = Value::this_of(snapshot, layout, *entry)["mAction"].text(kLongestAction);
    return action.empty() ? "" : "/api.php?action=" + as_word(action);
  }
  entry = find_call(stack, [](const Function& function) {
    return function.name == "run" &&
           (function.class_name == "MediaWiki" || function.class_name == "MediaWiki\\MediaWikiEntryPoint");
  });
  if (entry == nullptr || !script.ends_with("/index.php")) return "";
  const Value context = Value::this_of(snapshot, layout, *entry)["context"];
  if (context["title"]["mNamespace"].text() == kSpecialNamespace) {
    const std::string page = context["title"]["mDbkeyform"].text(kLongestAction);
    return "/index.php?title=Special:" + as_word(std::string_view(page).substr(0, page.find('/')));
  }
  const std::string action = context["action"].text(kLongestAction);
  return action.empty() ? "" : "/index.php?action=" + as_word(action);
}

}  // namespace hotprobe::php
