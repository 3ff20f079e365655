#include "server/api.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "server/json_answers.h"
#include "server/query_routes.h"

namespace hotprobe::server {
namespace {

constexpr size_t kQueriesAtOnce = 4;
constexpr size_t kQueriesWaiting = 64;
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src "
    "'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

// Not unix_ns(): a server runs long enough for the clock to be corrected.
int64_t now_s() {
  return time(nullptr);
}

net::Response text_response(std::string body, const char* type = "text/plain; charset=utf-8") {
  return {200, {{"Content-Type", type}}, std::move(body)};
}

const Api::Route* find_route(const net::Request& request) {
  for (const Api::Route& route : Api::routes()) {
    if (route.method == request.method && route.path == request.path) return &route;
  }
  return nullptr;
}

std::string methods_of(std::string_view path) {
  std::string methods;
  for (const Api::Route& route : Api::routes()) {
    if (route.path == path) methods.append(methods.empty() ? "" : ", ") += route.method;
  }
  return methods;
}

}  // namespace

std::span<const Api::Route> Api::routes() {
  static constexpr auto kRoutes = std::to_array<Route>({
      {"POST", "/api/v1/recordings", Need::write, &Api::post_recording},
      {"DELETE", "/api/v1/recordings", Need::write, &Api::delete_profiles},
      {"GET", "/api/v1/ranking", Need::read, nullptr, get_ranking},
      {"GET", "/api/v1/traces", Need::read, nullptr, get_traces},
      {"GET", "/api/v1/services", Need::read, nullptr, get_services},
      {"GET", "/api/v1/processes", Need::read, nullptr, get_processes},
      {"GET", "/api/v1/chart", Need::read, nullptr, get_chart},
      {"GET", "/api/v1/marks", Need::read, nullptr, get_marks},
      {"GET", "/api/v1/profile", Need::read, nullptr, get_profile},
      {"GET", "/api/v1/diff", Need::read, nullptr, get_diff},
      {"GET", "/api/v1/session", Need::anyone, &Api::get_session},
      {"POST", "/api/v1/session", Need::token, &Api::post_session},
      {"DELETE", "/api/v1/session", Need::anyone, &Api::delete_session},
      {"GET", "/healthz", Need::anyone, &Api::get_health},
      {"GET", "/readyz", Need::anyone, &Api::get_readiness},
      {"GET", "/metrics", Need::anyone, &Api::get_metrics},
  });
  return kRoutes;
}

Api::Api(Store& store, ApiOptions options)
    : store_(store),
      options_(std::move(options)),
      access_(options_.tokens, options_.loopback_only),
      ingest_(store, options_.limits, drops_),
      queries_(kQueriesAtOnce, kQueriesWaiting, options_.limits.query_timeout_ns / 2),
      query_memory_{options_.limits.query_bytes} {}

const Asset* Api::find_asset(const net::Request& request) const {
  const auto found = std::ranges::find(options_.assets, request.path, &Asset::path);
  return request.method == "GET" && found != options_.assets.end() ? &*found : nullptr;
}

std::optional<net::Response> Api::screen(const net::Request& head) {
  const Route* route = find_route(head);
  const std::string_view name = route != nullptr ? route->path : "other";
  if (const Outcome<> allowed = access_.check(head, route != nullptr ? route->need : Need::anyone, now_s());
      !allowed)
    return finish(name, Rejection(allowed.error()), 0);
  if (route == nullptr && find_asset(head) == nullptr) {
    const std::string methods = methods_of(head.path);
    if (methods.empty()) return finish(name, reject(404, "there is no such route"), 0);
    net::Response response = finish(name, reject(405, "this route takes {}", methods), 0);
    response.headers.emplace_back("Allow", methods);
    return response;
  }
  // Otherwise a caller who may not write could fill the memory that is meant for uploads.
  const bool has_body = net::find_header(head.headers, "Transfer-Encoding") ||
                        net::find_header(head.headers, "Content-Length").value_or("0") != "0";
  if (has_body && (route == nullptr || route->need != Need::write))
    return finish(name, reject(400, "this route takes no body"), 0);
  return std::nullopt;
}

net::Response Api::handle(const net::Request& request) {
  const int64_t start_ns = monotonic_ns();
  if (const Route* route = find_route(request)) {
    Outcome<net::Response> outcome = dispatch(*route, request);
    return finish(route->path, std::move(outcome), monotonic_ns() - start_ns);
  }
  const Asset* asset = find_asset(request);
  if (asset == nullptr) return refuse({404, "there is no such route"});
  return finish(
      "page",
      net::Response{200, {{"Content-Type", std::string(asset->content_type)}}, std::string(asset->body)}, 0);
}

net::Response Api::refuse(const Problem& problem) {
  return finish("other", Rejection(problem), 0);
}

// Not in screen(), which must not wait for the store.
Outcome<bool> Api::is_signed_out(const net::Request& request) {
  const auto session = access_.session_of(request, now_s());
  return session ? from_store(sign_outs_.has(session->id, now_s())) : false;
}

// Behind a proxy that ends TLS, only the browser knows that it is in use.
bool Api::is_secure(const net::Request& request) const {
  return options_.tls || net::find_header(request.headers, "Origin").value_or("").starts_with("https:");
}

Outcome<net::Response> Api::dispatch(const Route& route, const net::Request& request) {
  if (route.need != Need::anyone) {
    HP_OBTAIN(const bool has_ended, is_signed_out(request));
    if (has_ended) return reject(401, "this session was signed out of");
  }
  if (route.serve != nullptr) return (this->*route.serve)(request);
  // The wait for a turn counts against its time.
  Queries queries(store_, options_.frame_rules, options_.limits, query_memory_, now_s());
  const Gate::Pass pass = queries_.enter();
  if (!pass) {
    return past_limit(429, "queries",
                      "the server is overloaded: its limit is {} queries at once and {} waiting",
                      kQueriesAtOnce, kQueriesWaiting);
  }
  Parameters parameters(request.parameters, now_s());
  return route.query(parameters, queries);
}

net::Response Api::finish(std::string_view route, Outcome<net::Response> outcome, int64_t duration_ns) {
  net::Response response = outcome ? std::move(*outcome) : json_response(problem_json(outcome.error()));
  if (!outcome) {
    const Problem& problem = outcome.error();
    response.status = problem.status;
    if (!problem.limit.empty()) metrics_.count_refusal(problem.limit);
    if (problem.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer realm=\"hotprobe\"");
    if (problem.status == 429) response.headers.emplace_back("Retry-After", "1");
    if (problem.status == 503) response.headers.emplace_back("Retry-After", "5");
    if (problem.status == 503 && options_.warn) options_.warn(problem.message);
  }
  response.headers.insert(response.headers.end(), {{"Content-Security-Policy", kContentPolicy},
                                                   {"X-Content-Type-Options", "nosniff"},
                                                   {"Cross-Origin-Resource-Policy", "same-origin"},
                                                   {"Referrer-Policy", "same-origin"},
                                                   {"Cache-Control", "no-store"}});
  metrics_.count_request(route, response.status, duration_ns);
  return response;
}

Outcome<net::Response> Api::post_recording(const net::Request& request) {
  Upload upload{.body = request.body, .now_s = now_s(), .importers = options_.importers};
  upload.oldest_s = options_.limits.oldest_s(upload.now_s);
  Parameters parameters(request.parameters, upload.now_s);
  HP_OBTAIN(upload.service, parameters.service());
  HP_OBTAIN(upload.labels, parameters.labels());
  HP_REQUIRE(parameters.finish());
  Outcome<Receipt> receipt = ingest_.accept(upload);
  if (!receipt) {
    // After any other failure the sender tries again.
    if (const Problem& problem = receipt.error(); problem.status < 429)
      drops_.add(Drop::refusal, upload.service, 1, problem.message);
    return Rejection(receipt.error());
  }
  metrics_.count_upload(receipt->profiles, receipt->duplicates, request.body.size());
  // It lies where its first upload has put it.
  if (receipt->profiles == 0 && !receipt->has_own_time) {
    const auto known = store_.series({upload.service, receipt->labels, 0, kEndOfTimeS}, {});
    for (const Series& each : known.value_or(std::vector<Series>()))
      receipt->from_s = std::min(receipt->from_s, each.first_s);
  }
  return json_response(receipt_json(upload.service, *receipt));
}

Outcome<net::Response> Api::delete_profiles(const net::Request& request) {
  // A script's unset variable must not mean all time.
  for (const auto& [name, value] : request.parameters) {
    if (value.empty() && (name == "from" || name == "to")) return reject(400, "{} is empty", name);
  }
  Parameters parameters(request.parameters, now_s());
  HP_OBTAIN(const Selector selector, parameters.selector(true));
  HP_REQUIRE(parameters.finish());
  if (selector.from_s == selector.to_s) return json_response(removal_json(0));
  HP_OBTAIN(const uint64_t removed, from_store(store_.remove(selector)));
  return json_response(removal_json(removed));
}

Outcome<net::Response> Api::get_session(const net::Request& request) {
  HP_OBTAIN(const bool has_ended, is_signed_out(request));
  return json_response(
      session_json(has_ended ? Rights() : access_.rights_of(request, now_s()), access_.is_open()));
}

// The page is of no use to one who may not read, so such a token is not kept in a browser.
Outcome<net::Response> Api::post_session(const net::Request& request) {
  HP_OBTAIN(net::Response response, get_session(request));
  if (access_.rights_of(request, now_s()).read)
    response.headers.emplace_back("Set-Cookie", access_.cookie_for(request, now_s(), is_secure(request)));
  return response;
}

Outcome<net::Response> Api::delete_session(const net::Request& request) {
  net::Request anonymous{.headers = request.headers};
  std::erase_if(anonymous.headers,
                [](const auto& header) { return to_lower(header.first) == "authorization"; });
  if (const auto session = access_.session_of(anonymous, now_s()))
    HP_REQUIRE(from_store(sign_outs_.add(session->id, session->expiry_s)));
  HP_OBTAIN(net::Response response, get_session({}));
  response.headers.emplace_back("Set-Cookie", access_.cookie_for(anonymous, now_s(), is_secure(request)));
  return response;
}

Outcome<net::Response> Api::get_health(const net::Request& /*request*/) {
  return text_response("ok\n");
}

Outcome<net::Response> Api::get_readiness(const net::Request& /*request*/) {
  const Result<Store::Status> status = store_.status();
  if (status) return text_response("ok\n");
  // The cause may name hosts and paths, and this route needs no token.
  if (options_.warn) options_.warn("the store is not available: " + status.error().message);
  return reject(503, "the store takes no uploads; the server's log says why");
}

Outcome<net::Response> Api::get_metrics(const net::Request& /*request*/) {
  Gauges gauges{options_.count_connections ? options_.count_connections() : 0, ingest_.active_series(),
                drops_.totals()};
  if (const Result<Store::Status> status = store_.status()) gauges.store = *status;
  return text_response(metrics_.text(gauges), "text/plain; version=0.0.4; charset=utf-8");
}

}  // namespace hotprobe::server
