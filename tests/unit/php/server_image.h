// The memory of a made-up web server's PHP, in a request that was rewritten to /index.php.
#pragma once

#include "php/image.h"
#include "php/scoreboard.h"

namespace hotprobe::php::testing {

class ServerImage {
 public:
  static constexpr uint64_t kPoolStarted = 56;
  static constexpr uint64_t kStarted = 1'700'000'000;

  ServerImage() {
    image.put(Image::kGlobals.sapi + layout.sapi_method, c_text("GET"));
    image.put(Image::kGlobals.sapi + layout.sapi_uri, c_text("/index.php"));
  }

  // Another variable with the same hash and length comes first.
  void add_fastcgi_request(std::string_view uri, bool keep) {
    const uint64_t request = image.allocate(9344);
    put(Image::kGlobals.sapi, request);
    put(request + 16, keep ? 1 : 0);
    put(request + 48, request + 56);
    put(request + 8296 + 8 * 35, variable("XEQUEST_URI", "/other", variable("REQUEST_URI", uri, 0)));
  }

  void add_apache_request(std::string_view line) {
    const uint64_t context = image.allocate(64);
    const uint64_t request = image.allocate(64);
    put(Image::kGlobals.sapi, context);
    put(context + 8, request);
    put(request + 48, c_text(line));
  }

  uint64_t add_pool(std::string_view name, uint32_t manager, uint32_t max_children, uint64_t requests,
                    bool counts_readers = false) {
    const uint64_t pool = image.allocate(256), name_at = pool + (counts_readers ? 28 : 16),
                   rest = pool + (counts_readers ? 8 : 0);
    image.put(pool + 16, uint64_t{counts_readers ? 1U : 0U});
    image.put(name_at + 32, manager);
    image.bytes.replace(name_at - Image::kBase, name.size(), name);
    for (const uint64_t offset : {16, 24, 32, 40, 48}) words_.push_back(rest + offset);
    put(rest + kPoolStarted, kStarted);
    put(rest + 80, requests);
    put(rest + 104, max_children);
    maps.push_back({.start = pool, .end = pool + 256, .path = "/dev/zero"});
    return pool;
  }

  // Overwrites one of the words that a reader uses, with the value or with a pointer near another of them.
  void damage(uint64_t which, uint64_t value) {
    const uint64_t pointer = words_[value / 2 % words_.size()] - (value >> 32) % 6 * 8;
    image.put(words_[which % words_.size()], value % 2 == 0 ? value : pointer);
  }

  Snapshot& look() {
    snapshot_.begin(image);
    return snapshot_;
  }

  const Layout& layout = known_layouts().back();
  Image image{layout};
  std::vector<target::Mapping> maps;

 private:
  void put(uint64_t address, uint64_t word) {
    image.put(address, word);
    words_.push_back(address);
  }

  uint64_t c_text(std::string_view text) { return image.text(text) + kStringText; }

  uint64_t variable(std::string_view name, std::string_view value, uint64_t next) {
    const uint64_t bucket = image.allocate(48);
    put(bucket, name.size() << 32);
    put(bucket + 8, c_text(name));
    put(bucket + 16, value.size());
    put(bucket + 24, c_text(value));
    put(bucket + 32, next);
    return bucket;
  }

  Snapshot snapshot_;
  std::vector<uint64_t> words_;
};

}  // namespace hotprobe::php::testing
