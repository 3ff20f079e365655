// HTTPS_PROXY and NO_PROXY, as curl and Go read them.
#pragma once

#include "net/http.h"

namespace hotprobe::net {

// The list has names, which take in their subdomains, addresses and networks, each with or without a port; or
// *.
bool is_exempt_from_proxy(std::string_view list, const HostPort& address);

// From the environment. None for plain HTTP and for loopback.
Result<std::optional<Url>> proxy_for(const Url& url);

}  // namespace hotprobe::net
