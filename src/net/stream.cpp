#include "net/stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace hotprobe::net {
namespace {

constexpr size_t kPieceBytes = 16 << 10;  // a TLS record

std::string tls_reason() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::strerror(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

SSL_CTX* new_context() {
  // The host's configuration may name modules, which a static binary cannot load.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  // HTTP itself says where a message ends.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  return context;
}

bool must_wait() {
  return errno == EAGAIN || errno == EINTR;
}

}  // namespace

TlsContext::TlsContext() : context_(new_context(), SSL_CTX_free) {}

Result<std::shared_ptr<TlsContext>> TlsContext::for_client(const std::string& ca_file) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX_set_verify(tls->get(), SSL_VERIFY_PEER, nullptr);
  if (!ca_file.empty()) {
    if (SSL_CTX_load_verify_file(tls->get(), ca_file.c_str()) != 1)
      return fail("cannot read the certificates in {}: {}", ca_file, tls_reason());
    return tls;
  }
  // The built-in path is Debian's, and the binary runs anywhere.
  SSL_CTX_set_default_verify_paths(tls->get());
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (getenv("SSL_CERT_FILE") != nullptr || SSL_CTX_load_verify_file(tls->get(), bundle) == 1) break;
  }
  return tls;
}

Result<std::shared_ptr<TlsContext>> TlsContext::for_server(const std::string& certificate_file,
                                                           const std::string& key_file) {
  auto tls = std::make_shared<TlsContext>();
  // Without this, an encrypted key would make it ask on the terminal.
  SSL_CTX_set_default_passwd_cb(tls->get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(tls->get(), certificate_file.c_str()) != 1)
    return fail("cannot read the PEM certificate {}: {}", certificate_file, tls_reason());
  if (SSL_CTX_use_PrivateKey_file(tls->get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls->get()) != 1) {
    return fail("cannot use {} as the unencrypted PEM key of {}: {}", key_file, certificate_file,
                tls_reason());
  }
  return tls;
}

Stream::Stream(Fd socket) : socket_(std::move(socket)), tls_(nullptr, SSL_free) {}

// Gives 0 if the peer has closed.
Result<int> Stream::drive_tls(const std::function<int()>& operation, const WaitLimit& wait_limit) {
  for (;;) {
    ERR_clear_error();
    const int result = operation();
    if (result > 0) return result;
    const int status = SSL_get_error(tls_.get(), result);
    if (status == SSL_ERROR_ZERO_RETURN) return 0;
    if (status == SSL_ERROR_SYSCALL) return fail_with_code(ECONNRESET, "TLS");
    if (status != SSL_ERROR_WANT_READ && status != SSL_ERROR_WANT_WRITE) return fail("TLS: {}", tls_reason());
    HP_CHECK(wait_limit.wait(fd(), status == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT));
  }
}

Result<> Stream::connect_tls(const TlsContext& context, const std::string& host,
                             const WaitLimit& wait_limit) {
  tls_.reset(SSL_new(context.get()));
  if (!tls_ || SSL_set_fd(tls_.get(), fd()) != 1) return fail("TLS: {}", tls_reason());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), host.c_str()) != 1 &&
      (SSL_set1_host(tls_.get(), host.c_str()) != 1 ||
       SSL_set_tlsext_host_name(tls_.get(), host.c_str()) != 1))
    return fail("TLS: {}", tls_reason());
  const Result<int> shaken = drive_tls([&] { return SSL_connect(tls_.get()); }, wait_limit);
  if (const long verdict = SSL_get_verify_result(tls_.get()); verdict != X509_V_OK) {
    return fail_with_fix(
        fmt::format("the certificate of {} is not trusted: {}", host, X509_verify_cert_error_string(verdict)),
        "use a host name that it is for, and name the certificate of its issuer with --ca-file");
  }
  if (!shaken) return Failure(shaken.error());
  if (*shaken == 0) return fail_with_code(ECONNRESET, "TLS");
  return {};
}

Result<> Stream::accept_tls(const TlsContext& context, const WaitLimit& wait_limit) {
  tls_.reset(SSL_new(context.get()));
  if (!tls_ || SSL_set_fd(tls_.get(), fd()) != 1) return fail("TLS: {}", tls_reason());
  HP_TRY(const int shaken, drive_tls([&] { return SSL_accept(tls_.get()); }, wait_limit));
  if (shaken == 0) return fail_with_code(ECONNRESET, "TLS");
  return {};
}

Result<bool> Stream::read(std::string& out, const WaitLimit& wait_limit) {
  // Waiting first lets the deadline stop a peer that never pauses, too.
  if (!has_buffered_input()) HP_CHECK(wait_limit.wait(fd(), POLLIN));
  std::array<char, kPieceBytes> piece;
  ssize_t size = 0;
  if (tls_) {
    HP_TRY(size, drive_tls([&] { return SSL_read(tls_.get(), piece.data(), piece.size()); }, wait_limit));
  } else {
    while ((size = recv(fd(), piece.data(), piece.size(), 0)) < 0) {
      if (!must_wait()) return fail_errno("cannot receive");
      HP_CHECK(wait_limit.wait(fd(), POLLIN));
    }
  }
  out.append(piece.data(), size);
  return size > 0;
}

Result<size_t> Stream::write_some(std::string_view bytes, const WaitLimit& wait_limit) {
  if (tls_) {
    const auto most = static_cast<int>(std::min(bytes.size(), kPieceBytes));
    HP_TRY(const int size, drive_tls([&] { return SSL_write(tls_.get(), bytes.data(), most); }, wait_limit));
    if (size == 0) return fail_with_code(ECONNRESET, "cannot send");
    return size;
  }
  for (;;) {
    const ssize_t size = send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size > 0) return size;
    // Not EPIPE, which the command line takes for its own output being closed.
    if (!must_wait()) return fail_with_code(errno == EPIPE ? ECONNRESET : errno, "cannot send");
    HP_CHECK(wait_limit.wait(fd(), POLLOUT));
  }
}

Result<> Stream::write(std::string_view bytes, const WaitLimit& wait_limit) {
  while (!bytes.empty()) {
    HP_TRY(const size_t size, write_some(bytes, wait_limit));
    bytes.remove_prefix(size);
  }
  return {};
}

bool Stream::has_buffered_input() const {
  return tls_ && SSL_has_pending(tls_.get()) == 1;
}

void Stream::close_gently(Deadline deadline) {
  if (tls_) SSL_shutdown(tls_.get());
  shutdown(fd(), SHUT_WR);
  std::array<char, kPieceBytes> piece;
  while (!deadline.passed() && wait_readable(fd(), deadline)) {
    if (recv(fd(), piece.data(), piece.size(), 0) <= 0) break;
  }
}

}  // namespace hotprobe::net
