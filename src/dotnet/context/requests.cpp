#include "dotnet/context/requests.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/context/application.h"
#include "dotnet/context/framework.h"
#include "profile/endpoint_path.h"
#include "profile/request_spans.h"

namespace hotprobe::dotnet::context {
namespace {

using objects::Object;

constexpr std::string_view kHostingName = "Microsoft.AspNetCore.Hosting";
constexpr size_t kMaxRouteBytes = 400;
constexpr size_t kMaxHandlers = 2000;
constexpr size_t kMaxParents = 16;
constexpr size_t kMaxWords = 128;

std::string method_of(const Object& protocol) {
  // In the order of Kestrel's enum.
  constexpr auto kMethods =
      std::to_array({"GET", "PUT", "DELETE", "POST", "HEAD", "TRACE", "PATCH", "CONNECT", "OPTIONS"});
  const uint8_t known = protocol.value<uint8_t>(Object::backing_field("Method")).value_or(UINT8_MAX);
  const std::string text = protocol["_methodText"].text();
  if (text.empty()) return known < kMethods.size() ? kMethods[known] : "";
  return text.size() <= 16 && std::ranges::all_of(text, [](char c) { return c >= 'A' && c <= 'Z'; })
             ? text
             : "OTHER";
}

void fill_in(std::string& route, std::string_view parameter, std::string_view value) {
  const size_t start = route.find(fmt::format("{{{}", parameter));
  const size_t after = start + 1 + parameter.size();
  if (start == npos || value.empty() || after >= route.size() ||
      !std::string_view(":=}").contains(route[after]))
    return;
  route.replace(start, route.find('}', start) - start + 1, value);
}

bool is_id(std::string_view text, size_t size) {
  return text.size() == size && text.find_first_not_of("0123456789abcdef") == npos;
}

// A map has its values in fields, or in an array.
std::vector<Object> local_values(const Object& thread) {
  const Object map = thread["_executionContext"]["m_localValues"];
  std::vector<Object> values;
  for (const uint64_t word : map.words(kMaxWords)) {
    const Object value = map.at(word);
    if (value && value.type().item_bytes == 0) values.push_back(value);
    if (!value || value.type().item_bytes < sizeof word) continue;
    for (const uint64_t item : value.words(kMaxWords)) values.push_back(map.at(item));
  }
  return values;
}

bool has_stopped(const Object& activity) {
  return activity.value<int64_t>(Object::backing_field("Duration")) != 0;
}

// Work that a request has started keeps its activities when that is long over, as a timer does.
std::vector<profile::Context> running_activities(Object activity) {
  std::vector<profile::Context> contexts;
  for (size_t depth = 0; activity.is(kActivity) && depth < kMaxParents;
       ++depth, activity = activity.property("Parent")) {
    profile::Context context{activity["_traceId"].text(), activity["_spanId"].text()};
    if (!has_stopped(activity) && is_id(context.trace_id, 32) && is_id(context.span_id, 16))
      contexts.insert(contexts.begin(), std::move(context));
  }
  return contexts;
}

bool is_in_running_request(Object activity) {
  for (size_t depth = 0; activity.property("Parent") && depth < kMaxParents; ++depth)
    activity = activity.property("Parent");
  return activity.is(kActivity) && !has_stopped(activity) &&
         activity.property("OperationName").text().starts_with(kHostingName);
}

std::string path_in(Object scope) {
  for (size_t depth = 0; scope && depth < kMaxParents; ++depth, scope = scope.property("Parent")) {
    if (const Object state = scope.property("State"); state.is(kRequestScope)) return state["_path"].text();
  }
  return "";
}

std::vector<profile::Context> context_of_events(Object activity) {
  for (size_t depth = 0; activity && depth < kMaxParents; ++depth, activity = activity["m_creator"]) {
    const auto guid = activity.value<std::array<char, 16>>("m_guid");
    if (guid && activity["m_name"].text().starts_with(kHostingName))
      return {profile::context_without_trace({guid->data(), guid->size()})};
  }
  return {};
}

}  // namespace

std::string route_of(const Object& endpoint) {
  const Object written = endpoint.property("RoutePattern").property("RawText");
  if (!written) return "";
  std::string route = written.text().substr(0, kMaxRouteBytes);
  if (route.starts_with('~')) route.erase(0, 1);
  if (!route.starts_with('/')) route.insert(0, "/");
  // "Shop.HomeController.About (Shop)"
  constexpr std::string_view kSuffix = "Controller.";
  const std::string shown = endpoint.property("DisplayName").text();
  if (const size_t end = shown.rfind(kSuffix); end != npos && route.contains('{')) {
    const size_t start = shown.find_last_of(".+", end) + 1;
    std::string_view action = std::string_view(shown).substr(end + kSuffix.size());
    action = take_word(action);
    if (action.ends_with("Async")) action.remove_suffix(5);
    fill_in(route, "controller", shown.substr(start, end - start));
    fill_in(route, "action", action);
  }
  return valid_utf8(route.substr(0, kMaxRouteBytes));
}

Ambient Ambient::of(const Object& thread) {
  Ambient ambient;
  std::vector<profile::Context> of_events;
  bool is_in_request = false;
  for (const Object& value : local_values(thread)) {
    if (value.is(kActivity)) {
      ambient.contexts = running_activities(value);
      is_in_request = is_in_running_request(value);
    } else if (value.is(kEventActivity)) {
      of_events = context_of_events(value);
    } else if (value && value.type().name.ends_with("+Scope") && ambient.path.empty()) {
      ambient.path = path_in(value);
    }
  }
  if (!is_in_request) ambient.path.clear();
  // A request in no trace can still start an activity, as for a query.
  if (!is_in_request && !of_events.empty()) ambient.contexts.clear();
  // The events of a request that has not ended have only this id.
  std::ranges::move(of_events, std::back_inserter(ambient.contexts));
  return ambient;
}

std::string Requests::Endpoint::name() const {
  return labels.empty() ? "" : labels.at(profile::kMethodLabel) + ' ' + labels.at(profile::kPathLabel);
}

void Requests::Endpoint::name_handler(std::vector<profile::FrameRef>& frames,
                                      profile::RecordingBuilder& builder) const {
  for (profile::FrameRef& frame : frames) {
    if (!lambda.ends_with(frame->function) || frame->name() != lambda) continue;
    profile::Frame named = *frame;
    named.class_name.clear();
    named.function = name();
    frame = builder.intern_frame(std::move(named));
  }
}

Requests::Requests(objects::Clr& clr, objects::CodeFinder& code, const target::Process& process)
    : clr_(clr),
      code_(code),
      routes_([&clr, &process] { return survey_application(clr, process, kBriefSurveyNs).routes; }) {}

Requests::Endpoint Requests::endpoint_of(const Object& protocol) {
  const std::string method = method_of(protocol);
  const std::string path = protocol.property("Path").text();
  if (!protocol.is(kHttpProtocol) || method.empty() || path.empty()) return {};
  const Object endpoint = protocol["_endpoint"];
  const std::string route = route_of(endpoint);
  if (route.empty()) {
    // It may not have been routed yet.
    if (const auto known = routes_.route_for(path)) return {profile::labels_of_route(method, *known)};
    return {{{profile::kMethodLabel, method},
             {profile::kPathLabel, valid_utf8(profile::fold_path(path).substr(0, kMaxRouteBytes))}}};
  }
  routes_.add(route, method);
  return {profile::labels_of_route(method, route), lambda_of(endpoint, method + ' ' + route)};
}

profile::Labels Requests::labels_for(std::string_view path) {
  const std::string route = path.empty() ? "" : routes_.route_for(path).value_or("");
  const std::string method = routes_.only_method_of(route);
  return method.empty() ? profile::Labels() : profile::labels_of_route(method, route);
}

// An endpoint lives as long as the application, so it is read from there and not from the copy.
const std::string& Requests::lambda_of(const Object& endpoint, const std::string& name) {
  if (handlers_.size() >= kMaxHandlers) handlers_.clear();
  Handler& handler = handlers_[name];
  if (handler.is_known || !handler.next_try.passed()) return handler.lambda;
  handler.next_try = Deadline::after(100 * kMillisecond);
  const Object live = clr_.object_at(endpoint.address());
  if (const auto code = route_of(live) == route_of(endpoint) ? find_handler(live) : std::nullopt) {
    const profile::Frame frame = code->frame();
    handler.is_known = true;
    if (frame.function.contains("lambda#") && !frame.class_name.starts_with("Microsoft."))
      handler.lambda = frame.name();
  }
  return handler.lambda;
}

std::optional<Code> Requests::find_handler(const Object& endpoint) {
  // A delegate keeps its method once it has been asked for it.
  constexpr size_t kWordsOfDelegate = 4;
  std::vector<uint64_t> words = endpoint.property("Metadata")["_items"].words(kMaxWords);
  std::ranges::copy(endpoint.property("RequestDelegate").words(kWordsOfDelegate), std::back_inserter(words));
  for (const uint64_t word : words) {
    const Object item = endpoint.at(word);
    if (item.is("System.Reflection.RuntimeMethodInfo"))
      return code_.method_at(item.value<uint64_t>("m_handle").value_or(0));
  }
  return code_.code_at(
      clr_.behind_stubs(endpoint.property("RequestDelegate").value<uint64_t>("_methodPtr").value_or(0)));
}

}  // namespace hotprobe::dotnet::context
