#include "agent/transport.h"

#include <memory>

#include "agent/pods.h"
#include "formats/otlp.h"
#include "formats/pyroscope.h"

namespace hotprobe::agent {
namespace {

using server::UploadOutcome;
using Kind = UploadOutcome::Kind;

constexpr int64_t kTimeoutNs = 15 * kSecond;
constexpr size_t kMaxAnswerBytes = 1 << 20;

// HOTPROBE_TOKEN is for hotprobe's own server, and goes to no other.
Result<std::string> token_of(const Destination& destination) {
  if (destination.format != Format::hotprobe && destination.token_file.empty()) return std::string();
  return server::load_token(destination.token_file);
}

// OTLP forbids sending again after any other answer.
bool is_retryable_in_otlp(int status) {
  return status == 429 || (status >= 502 && status <= 504);
}

UploadOutcome push(net::Client& client, const Destination& destination, const Upload& upload) {
  net::ClientRequest request{.method = "POST", .body = upload.body, .timeout_ns = kTimeoutNs};
  const bool is_otlp = destination.format == Format::otlp;
  const std::string_view path = is_otlp ? formats::kOtlpPath : formats::kPyroscopePath;
  if (!client.url().path.ends_with(path)) request.target = path;
  if (is_otlp) {
    request.headers = {{"Content-Type", "application/x-protobuf"}, {"Content-Encoding", "gzip"}};
  } else {
    request.headers = {{"Content-Type", "application/proto"}, {"Connect-Protocol-Version", "1"}};
  }
  if (!destination.tenant.empty()) request.headers.emplace_back("X-Scope-OrgID", destination.tenant);
  const auto response = client.send(request);
  if (!response) return {.error = response.error()};
  UploadOutcome outcome = server::classify_upload(*response);
  if (is_otlp && outcome.kind == Kind::later && !is_retryable_in_otlp(outcome.status))
    outcome.kind = Kind::refused;
  if (outcome.kind != Kind::stored) {
    outcome.error.message =
        fmt::format("it answered {}: {}", response->status,
                    is_otlp ? formats::otlp_error(response->body) : status_message(response->body));
  } else if (const auto rejection = is_otlp ? formats::otlp_rejection(response->body) : std::nullopt) {
    outcome.kind = Kind::refused;
    outcome.error.message = *rejection;
  }
  return outcome;
}

}  // namespace

Result<Transport> make_transport(const Destination& destination, const Config& config,
                                 std::function<bool()> cancelled) {
  HP_TRY(std::string token, token_of(destination));
  const bool has_own_ca = destination.format == Format::hotprobe && !config.server_ca_file.empty();
  net::ClientOptions options{.ca_file = has_own_ca ? config.server_ca_file : config.ca_file,
                             .max_response_bytes = kMaxAnswerBytes,
                             .cancelled = std::move(cancelled),
                             .may_use_proxy = true};
  if (destination.format == Format::hotprobe) {
    HP_TRY(server::Client own, server::Client::create(destination.url->text(), std::move(options)));
    return [destination, client = std::make_shared<server::Client>(std::move(own))](const Upload& upload) {
      // Read each time, so that it can be replaced while the agent runs.
      const auto current = token_of(destination);
      if (!current) return UploadOutcome{.kind = Kind::denied, .error = current.error()};
      client->set_token(*current);
      return client->upload(upload.service, upload.labels, upload.body, kTimeoutNs);
    };
  }
  net::Url url = *destination.url;
  const size_t colon = token.find(':');
  const bool is_password = colon != std::string::npos;
  if (is_password) {
    url.user = token.substr(0, colon);
    url.password = token.substr(colon + 1);
  }
  HP_TRY(net::Client other, net::Client::create(url, std::move(options)));
  return [destination, is_password,
          client = std::make_shared<net::Client>(std::move(other))](const Upload& upload) {
    const auto current = is_password ? std::string() : token_of(destination);
    if (!current) return UploadOutcome{.kind = Kind::denied, .error = current.error()};
    client->set_bearer_token(*current);
    return push(*client, destination, upload);
  };
}

}  // namespace hotprobe::agent
