#include "dotnet/requests/happenings.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/nettrace/payload.h"
#include "profile/endpoint_path.h"
#include "profile/request_spans.h"
#include "profile/statement.h"

namespace hotprobe::dotnet::requests {
namespace {

using Kind = Happening::Kind;
using nettrace::Value;

constexpr std::string_view kHosting = "Microsoft.AspNetCore.Hosting";
constexpr std::string_view kHttpClient = "System.Net.Http";
constexpr std::string_view kDiagnosticSource = "Microsoft-Diagnostics-DiagnosticSource";
constexpr size_t kMaxNameBytes = 400;
constexpr size_t kMaxPairs = 64;

// A line for each source: which events, and which of their properties. With "-Record", a listener to
// activities does not mark them as sampled.
std::string filter() {
  constexpr std::string_view kAnswer =
      "Status=httpContext.Response.StatusCode;Values=httpContext.Request.RouteValues.*Enumerate;"
      "Trace=*Activity.TraceId;Span=*Activity.SpanId";
  std::string lines = fmt::format(
      "Microsoft.AspNetCore/{0}.EndRequest:-{1}\n"
      "Microsoft.AspNetCore/{0}.UnhandledException:-{1}\n"
      "[AS]Npgsql/Stop-Record:-Ticks=Duration.Ticks;Status;Tags=TagObjects.*Enumerate\n"
      "{2}Executed:-{3}\n{2}Error:-{3}\n",
      kHosting, kAnswer,
      "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command.Command",
      "Ticks=Duration.Ticks;Sql=Command.CommandText;Client=Command");
  for (const char* client : {"Microsoft", "System"}) {
    lines += fmt::format(
        "{0}Before:-Id=OperationId;Sql=Command.CommandText\n{0}After:-Id=OperationId\n{0}Error:-Id="
        "OperationId\n",
        fmt::format("SqlClientDiagnosticListener/{}.Data.SqlClient.WriteCommand", client));
  }
  return lines;
}

std::string bounded(std::string_view text) {
  return valid_utf8(text.substr(0, kMaxNameBytes));
}

std::string method_of(std::string_view text) {
  const bool is_usual = !text.empty() && text.size() <= 16 &&
                        std::ranges::all_of(text, [](char c) { return c >= 'A' && c <= 'Z'; });
  return is_usual ? std::string(text) : "OTHER";
}

std::string bytes_of(const nettrace::Guid& guid) {
  return {guid.begin(), guid.end()};
}

bool is_key(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](uint8_t c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  });
}

class Arguments {
 public:
  explicit Arguments(const Value& payload) : list_(payload.find("Arguments")) {}

  std::string_view operator[](std::string_view key) const {
    if (list_ == nullptr) return "";
    const auto found =
        std::ranges::find(list_->members, key, [](const Value& item) { return item.text("Key"); });
    return found != list_->members.end() ? found->text("Value") : "";
  }

  int64_t duration_ns() const {
    return std::clamp<int64_t>(parse_number<int64_t>((*this)["Ticks"]).value_or(0), 0,
                               INT64_MAX / 1'000'000) *
           100;
  }

 private:
  const Value* list_;
};

void read_answer(const Arguments& arguments, bool has_failed, Happening& happening) {
  happening.kind = Kind::request_answer;
  // The server sets the status after an exception.
  happening.status = has_failed ? "500" : bounded(arguments["Status"]);
  const std::string_view trace = arguments["Trace"], span = arguments["Span"];
  if (trace.size() == 32 && span.size() == 16 && trace.find_first_not_of('0') != npos)
    happening.context = {bounded(trace), bounded(span)};
  for (auto& [key, value] : split_pairs(arguments["Values"])) {
    happening.parameters.insert(to_lower(key));
    if (key != "controller" && key != "action" && key != "area" && key != "page")
      happening.values.push_back(std::move(value));
  }
}

bool read_diagnostic(const Value& payload, Happening& happening) {
  const Arguments arguments(payload);
  const std::string_view source = payload.text("SourceName"), name = payload.text("EventName");
  if (source == "Microsoft.AspNetCore") {
    read_answer(arguments, name.ends_with("Exception"), happening);
    return true;
  }
  std::string statement(arguments["Sql"]);
  happening.duration_ns = arguments.duration_ns();
  if (name.ends_with("Error") || arguments["Status"] == "Error") happening.status = profile::kFailedStatus;
  if (source == "SqlClientDiagnosticListener") {
    happening.kind = name.ends_with("Before") ? Kind::call_start : Kind::call_stop;
    happening.call = bounded(arguments["Id"]);
  } else if (source == "Npgsql") {
    for (auto& [key, value] : split_pairs(arguments["Tags"])) {
      if (key == "db.statement" || key == "db.query.text") statement = value;
      if (key == "otel.status_code" && value == "ERROR") happening.status = profile::kFailedStatus;
    }
  } else if (arguments["Client"].starts_with("Npgsql.") ||
             arguments["Client"].ends_with("SqlClient.SqlCommand")) {
    return false;  // EF Core repeats what these clients have told
  }
  happening.name = profile::without_literals(statement);
  return happening.kind == Kind::call_stop || !happening.name.empty();
}

bool read_call(const nettrace::Event& event, Happening& happening) {
  const std::string& name = event.type->name;
  happening.call = bytes_of(event.activity);
  happening.kind = name == "RequestStart" ? Kind::call_start : Kind::call_stop;
  if (name != "RequestStart" && name != "RequestStop") return false;
  const auto payload = nettrace::decode_payload(event);
  if (!payload) return false;
  if (happening.kind == Kind::call_start) {
    happening.activity = event.related_activity;
    // Only HttpClient's DiagnosticSource tells the method, and a listener to that makes it drop the
    // application's own trace headers at a redirect.
    happening.name = bounded(
        fmt::format("HTTP {}{}", payload->text("host"), profile::fold_path(payload->text("pathAndQuery"))));
  } else if (const auto status = payload->number("statusCode")) {
    happening.status = *status > 0 ? fmt::format("{:.0f}", *status) : std::string(profile::kFailedStatus);
  }
  return true;
}

}  // namespace

std::vector<ipc::Provider> providers(bool with_filter) {
  constexpr uint64_t kPlainEvents = 0xF000'0000'0000;  // .NET 6 gives these to each that has no keyword
  constexpr uint64_t kActivityIds = 0x80;
  constexpr uint64_t kOnlyFilteredEvents = 0x802;
  std::vector<ipc::Provider> wanted{{"System.Threading.Tasks.TplEventSource", kActivityIds},
                                    {std::string(kHosting), kPlainEvents},
                                    {std::string(kHttpClient), kPlainEvents}};
  if (with_filter)
    wanted.push_back({std::string(kDiagnosticSource), kOnlyFilteredEvents, 4,
                      fmt::format("FilterAndPayloadSpecs=\"{}\"", filter())});
  return wanted;
}

std::vector<std::pair<std::string, std::string>> split_pairs(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> pairs;
  if (!text.starts_with('[') || !text.ends_with(']')) return pairs;
  text = text.substr(1, text.size() - 2);
  for (bool is_last = false; !is_last;) {
    const size_t end = std::min(text.find("],["), text.size());
    is_last = end == text.size();
    const std::string_view part = text.substr(0, end);
    const size_t comma = part.find(", ");
    if (comma != npos && is_key(part.substr(0, comma)) && pairs.size() < kMaxPairs) {
      pairs.emplace_back(part.substr(0, comma), part.substr(comma + 2));
    } else if (!pairs.empty()) {
      pairs.back().second.append("],[").append(part);
    }
    text.remove_prefix(std::min(end + 3, text.size()));
  }
  return pairs;
}

std::optional<Happening> read_happening(const nettrace::Event& event, int64_t time_ns) {
  Happening happening{.time_ns = time_ns, .activity = event.activity};
  const std::string& provider = event.type->provider;
  if (provider == kHttpClient)
    return read_call(event, happening) ? std::optional(std::move(happening)) : std::nullopt;
  if (provider == kHosting && event.type->name == "RequestStop") {
    happening.kind = Kind::request_stop;
    return happening;
  }
  const bool is_start = provider == kHosting && event.type->name == "RequestStart";
  const auto payload =
      is_start || provider == kDiagnosticSource ? nettrace::decode_payload(event) : std::nullopt;
  if (!payload || (!is_start && !read_diagnostic(*payload, happening))) return std::nullopt;
  if (is_start) {
    happening.kind = Kind::request_start;
    happening.method = method_of(payload->text("method"));
    happening.name = bounded(payload->text("path"));
  }
  return happening;
}

}  // namespace hotprobe::dotnet::requests
