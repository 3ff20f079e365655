// Talks to `hotprobe server`: for upload, record, the agent, and the commands that query.
#pragma once

#include "net/client.h"
#include "profile/recording.h"

namespace hotprobe::server {

struct UploadOutcome {
  enum class Kind : uint8_t {
    stored,   // it is durable, now or from an earlier time
    later,    // no answer, 408, 429 or 5xx: send it again, which is always safe
    denied,   // 401, 403 or 404: the token or the URL is wrong, and the recording may be fine
    refused,  // this recording will never be taken
  };
  Kind kind = Kind::later;
  int status = 0;  // 0 if there was no answer
  Error error;     // unless stored
  std::optional<int64_t> retry_after_ns;
  uint64_t profiles = 0;    // chunks that were new
  uint64_t duplicates = 0;  // chunks that the server already had
};

// By the status and Retry-After alone. The caller adds the error.
UploadOutcome classify_upload(const net::Response& response);

// The token in the file if one is named, else HOTPROBE_TOKEN; empty if there is none.
Result<std::string> load_token(const std::string& file);
// Drops the white space and byte order mark that editors add. An error names `source`, never the token.
Result<std::string> parse_token(std::string_view text, std::string_view source, bool required);

// For one thread at a time.
class Client {
 public:
  static Result<Client> create(std::string_view url, net::ClientOptions options);

  const net::Url& url() const { return http_.url(); }
  void set_token(std::string token) { http_.set_bearer_token(std::move(token)); }

  // One attempt. `file` is a whole .hotprobe file.
  UploadOutcome upload(std::string_view service, const profile::Labels& labels, std::string_view file,
                       int64_t timeout_ns = 30 * kSecond);

  // How an upload would fare as far as the URL and the token go. Nothing is stored.
  UploadOutcome try_access();

  // A 2xx answer; otherwise the server's own words as the error.
  Result<net::Response> get(std::string_view path, const net::Fields& parameters);

 private:
  explicit Client(net::Client http) : http_(std::move(http)) {}
  // Leaves the body of the answer in `answer`.
  UploadOutcome post(net::ClientRequest request, std::string& answer);

  net::Client http_;
};

}  // namespace hotprobe::server
