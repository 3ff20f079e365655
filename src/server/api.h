// The routes, without any socket.
#pragma once

#include "server/access.h"
#include "server/asset.h"
#include "server/ingest.h"
#include "server/metrics.h"
#include "server/parameters.h"
#include "server/queries.h"
#include "server/sign_outs.h"

namespace hotprobe::server {

struct ApiOptions {
  Limits limits;
  std::vector<Token> tokens;
  bool loopback_only = true;
  bool tls = false;
  std::vector<Asset> assets;
  formats::Importers importers;
  analysis::FrameRules frame_rules;
  std::function<size_t()> count_connections;
  std::function<void(std::string_view text)> warn;  // of the store's failures
};

class Api {
 public:
  struct Route {
    std::string_view method;
    std::string_view path;
    Need need = Need::anyone;
    // One of the two. Queries are limited in number and time.
    Outcome<net::Response> (Api::*serve)(const net::Request& request) = nullptr;
    Outcome<net::Response> (*query)(Parameters& parameters, Queries& queries) = nullptr;
  };
  static std::span<const Route> routes();

  Api(Store& store, ApiOptions options);

  // As in net::ServerOptions. handle() trusts that screen() has let the request pass.
  std::optional<net::Response> screen(const net::Request& head);
  net::Response handle(const net::Request& request);
  net::Response refuse(const Problem& problem);

  DropLog& drops() { return drops_; }

 private:
  const Asset* find_asset(const net::Request& request) const;
  Outcome<bool> is_signed_out(const net::Request& request);
  bool is_secure(const net::Request& request) const;
  Outcome<net::Response> dispatch(const Route& route, const net::Request& request);
  net::Response finish(std::string_view route, Outcome<net::Response> outcome, int64_t duration_ns);

  Outcome<net::Response> post_recording(const net::Request& request);
  Outcome<net::Response> delete_profiles(const net::Request& request);
  Outcome<net::Response> get_session(const net::Request& request);
  Outcome<net::Response> post_session(const net::Request& request);
  Outcome<net::Response> delete_session(const net::Request& request);
  Outcome<net::Response> get_health(const net::Request& request);
  Outcome<net::Response> get_readiness(const net::Request& request);
  Outcome<net::Response> get_metrics(const net::Request& request);

  Store& store_;
  ApiOptions options_;
  Access access_;
  SignOuts sign_outs_{store_};
  DropLog drops_;
  Ingest ingest_;
  Gate queries_;
  MemoryPool query_memory_;
  Metrics metrics_;
};

}  // namespace hotprobe::server
