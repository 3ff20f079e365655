#include "php/route_finder.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/text.h"
#include "net/http.h"
#include "php/cms_routes.h"
#include "profile/endpoint_path.h"

namespace hotprobe::php {
namespace {

constexpr size_t kMaxApplications = 64;
constexpr size_t kMaxSegmentsOfBase = 3;
constexpr size_t kMaxMetPaths = 2000;

const Call* outermost_call(const Stack& stack, std::string_view type, std::string_view method) {
  const auto found = std::ranges::find_if(stack.calls, [&](const Call& call) {
    return call.function->name == method && call.function->class_name == type;
  });
  return found != stack.calls.end() ? &*found : nullptr;
}

std::string laravel_uri(const Value& route) {
  const std::string uri = route["uri"].text();
  return uri.empty() || uri.starts_with('/') ? uri : '/' + uri;
}

// Routes that have been cached are arrays with the same keys.
std::vector<std::string> list_laravel_routes(const Value& router) {
  std::vector<std::string> routes;
  for (const char* list : {"allRoutes", "attributes"}) {
    for (const auto& [name, route] : router["routes"][list].entries()) routes.push_back(laravel_uri(route));
  }
  std::erase(routes, "");
  return routes;
}

// A request keeps only its route's name, and the values.
std::string symfony_route(const Value& request) {
  const Value given = request["attributes"]["parameters"]["_route_params"];
  const std::string encoded = request["pathInfo"].text();
  const auto path = net::percent_decode(encoded);
  if (given.type() != Type::array || encoded.empty() || !path) return "";
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const auto& [name, value] : given.entries()) parameters.emplace_back(name, value.text());
  // A listener may have changed a value, which then stays in the path.
  return profile::fold_path(valid_utf8(rebuild_route(*path, parameters)));
}

// What comes before the route in that path, as for an application in a folder. Nothing if it does not fit:
// the request may have ended since its path was read.
std::optional<std::string> base_of(std::string_view path, const std::string& route) {
  profile::Routes alone;
  alone.add(route);
  for (size_t start = 0, skipped = 0; start <= path.size() && skipped <= kMaxSegmentsOfBase; ++skipped) {
    if (alone.route_for(path.substr(start))) return std::string(path.substr(0, start));
    start = std::min(path.find('/', start + 1), std::max(path.size(), start + 1));
  }
  return std::nullopt;
}

// What a call was given may be freed once it has returned, and then still reads as something.
bool still_runs(const Call& call, uint64_t request_mark, Snapshot& snapshot, const Layout& layout,
                const Interpreter& interpreter) {
  uint64_t frame = snapshot.word(interpreter.globals.executor + layout.executor_frame).value_or(0);
  for (size_t depth = 0; frame != 0 && frame != call.frame && depth < kMaxDepth; ++depth)
    frame = snapshot.word(frame + layout.frame_caller).value_or(0);
  return frame == call.frame && snapshot.word(frame + layout.frame_function) == call.function->address &&
         snapshot.word(interpreter.mark_address).value_or(0) == request_mark;
}

std::string key_of(const Endpoint& asked) {
  return fmt::format("{} {}?action={}", asked.method, asked.path, asked.action);
}

}  // namespace

// Defaults that are not in the path come first, and then its values in their order. So the last are placed
// first, and no part of a word is taken for a short value.
std::string rebuild_route(std::string_view path,
                          std::span<const std::pair<std::string, std::string>> parameters) {
  enum class Fit : uint8_t { segment, word, anywhere };
  constexpr size_t kUnmistakableBytes = 6;
  std::string route = std::string(path) + '/';
  std::string taken(route.size(), ' ');
  const auto fits = [&](size_t at, size_t size, Fit fit) {
    if (at == 0 || at + size == route.size() || taken.substr(at, size).contains('x')) return false;
    if (fit == Fit::anywhere) return size >= kUnmistakableBytes;
    return std::ranges::all_of(std::array{route[at - 1], route[at + size]}, [&](uint8_t next) {
      return fit == Fit::segment ? next == '/' : std::isalnum(next) == 0;
    });
  };
  std::vector<std::pair<std::string, std::string>> left(parameters.rbegin(), parameters.rend());
  for (const Fit fit : {Fit::segment, Fit::word, Fit::anywhere}) {
    for (auto& [name, value] : left) {
      size_t at = value.empty() ? npos : route.rfind(value);
      while (at != npos && !fits(at, value.size(), fit)) at = at == 0 ? npos : route.rfind(value, at - 1);
      if (at == npos) continue;
      route.replace(at, value.size(), '{' + name + '}');
      taken.replace(at, value.size(), name.size() + 2, 'x');
      value.clear();
    }
  }
  route.pop_back();
  return route;
}

RouteFinder::RouteFinder(std::span<const std::string> templates) {
  for (const std::string& route : templates) given_.add(route);
}

RouteFinder::Application& RouteFinder::application_of(const std::string& script) {
  if (applications_.size() >= kMaxApplications && !applications_.contains(script)) applications_.clear();
  return applications_[script];
}

std::string RouteFinder::read_framework_route(const Stack& stack, const Endpoint& asked, Memory& memory,
                                              const Layout& layout, const Interpreter& interpreter) {
  const Call* laravel = outermost_call(stack, "Illuminate\\Routing\\Router", "runRoute");
  const Call* symfony =
      laravel != nullptr ? nullptr
                         : outermost_call(stack, "Symfony\\Component\\HttpKernel\\HttpKernel", "handleRaw");
  const std::string route =
      laravel != nullptr   ? laravel_uri(Value::argument_of(snapshot_, layout, *laravel, 1))
      : symfony != nullptr ? symfony_route(Value::argument_of(snapshot_, layout, *symfony, 0))
                           : "";
  const auto base = route.empty() ? std::nullopt : base_of(asked.path, route);
  if (!base) return "";
  Application& application = application_of(stack.calls.front().function->file);
  if (!application.routes.has(*base + route)) {
    snapshot_.begin(memory);
    if (!still_runs(laravel != nullptr ? *laravel : *symfony, stack.request_mark, snapshot_, layout,
                    interpreter))
      return "";
    application.routes.add(*base + route);
  }
  if (laravel != nullptr && !std::exchange(application.is_listed, true)) {
    for (const std::string& other : list_laravel_routes(Value::this_of(snapshot_, layout, *laravel)))
      application.routes.add(*base + other);
  }
  return *base + route;
}

std::string RouteFinder::read(const Stack& stack, const Endpoint& asked, Memory& memory, const Layout& layout,
                              const Interpreter& interpreter) {
  const Globals& globals = interpreter.globals;
  if (auto given = given_.route_for(asked.path)) return std::move(*given);
  snapshot_.begin(memory);
  std::string route = read_framework_route(stack, asked, memory, layout, interpreter);
  if (!route.empty()) return route;
  const auto read_cms_route = [&] {
    snapshot_.begin(memory);
    const std::string found = wordpress_route(stack, asked.path, snapshot_, layout, globals);
    return found.empty() ? mediawiki_route(stack, snapshot_, layout) : found;
  };
  route = read_cms_route();
  if (route.empty()) return "";
  // Nothing in these shows that they belong to this path, and the next request may have begun.
  if (route != read_cms_route() || read_endpoint(snapshot_, layout, globals) != asked) return "";
  Application& application = application_of(stack.calls.front().function->file);
  if (!route.contains('?')) {
    application.routes.add(route);
  } else if (application.actions.size() < kMaxMetPaths) {
    application.actions.insert(route);
  }
  if (application.met.size() >= kMaxMetPaths) application.met.clear();
  if (const auto [known, is_new] = application.met.try_emplace(key_of(asked), route); known->second != route)
    known->second.clear();
  return route;
}

std::string RouteFinder::guess_in(Application& application, const Endpoint& asked) {
  if (!asked.action.empty()) {
    for (const std::string_view script : {std::string_view(asked.path), base_name(asked.path)}) {
      const std::string route =
          fmt::format("{}{}?action={}", script.starts_with('/') ? "" : "/", script, asked.action);
      if (application.actions.contains(route)) return route;
    }
  }
  // What a POST asks for, or one to the entry script itself, may be in no path.
  const auto met = application.met.find(key_of(asked));
  if (met != application.met.end() && asked.method == "GET" && asked.path != "/" &&
      !asked.path.ends_with(".php"))
    return met->second;
  return application.routes.route_for(asked.path).value_or("");
}

std::string RouteFinder::guess(const std::string& script, const Endpoint& asked) {
  if (auto given = given_.route_for(asked.path)) return std::move(*given);
  std::string route;
  for (auto& [known_script, application] : applications_) {
    if (!script.empty() && known_script != script) continue;
    const std::string fitting = guess_in(application, asked);
    if (!route.empty() && !fitting.empty() && fitting != route) return "";
    if (!fitting.empty()) route = fitting;
  }
  return route;
}

}  // namespace hotprobe::php
