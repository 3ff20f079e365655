#include "profile/endpoint_path.h"

#include <gmock/gmock.h>

#include <random>

namespace hotprobe::profile {
namespace {

std::string random_text(std::mt19937& random, std::string_view alphabet, size_t size) {
  std::string text;
  while (text.size() < size) text += alphabet[random() % alphabet.size()];
  return text;
}

TEST(FoldPath, FoldsIdsTokensAndAddresses) {
  for (const std::string id :
       {"7", "550e8400-e29b-41d4-a716-446655440000", "deadbeefcafe", "ann@shop.example", "ann%40shop.example",
        "01ARZ3NDEKTSV4RRFFQ69G5FAV", "ORD-20931", "2026-01-31",
        "eyJhbGciOiJIUzI1NiJ9.e30.ZRrHA1JJJW8opsbCGfG_HACGpVUMN", "10.0.0.1", "dQw4w9WgXcQ"})
    EXPECT_EQ(fold_path("/reset/" + id + "/confirm"), "/reset/{id}/confirm") << id;
  EXPECT_EQ(fold_path("/invoices/1234.pdf?token=hunter"), "/invoices/{id}.pdf");
  EXPECT_EQ(fold_path("/cart;jsessionid=hunter"), "/cart");
  EXPECT_EQ(fold_path("/{a:?}token=hunter}"), "/{a:");
}

TEST(FoldPath, KeepsNames) {
  for (const char* path :
       {"", "/", "/index.php", "/api/v2/orders/", "/v1.2/oauth2/2fa", "/wp-admin/admin-ajax.php",
        "/GetOrderById", "/.well-known/openid-configuration", "/orders/{id}", "/{other}",
        "/wiki/Special:RecentChanges", "/caf%C3%A9", "/checkout", "/healthcheck", "/xmlrpc.php",
        "/getAPIStatus", "/graphql", "/strengths"})
    EXPECT_EQ(fold_path(path), path);
}

TEST(FoldPath, FoldsRandomTokens) {
  std::mt19937 random(3);
  constexpr std::string_view kBase64 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
  for (const std::string_view alphabet :
       {kBase64, kBase64.substr(0, 62), kBase64.substr(0, 26), kBase64.substr(26, 36)}) {
    for (int round = 0; round < 2000; ++round) {
      const std::string token = random_text(random, alphabet, 32);
      ASSERT_EQ(fold_path("/reset/" + token), "/reset/{id}") << token;
    }
  }
}

TEST(FoldPath, FoldsMostShortTokensToo) {
  std::mt19937 random(5);
  constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const std::tuple<size_t, size_t, int> cases[] = {{26, 16, 50}, {26, 20, 20}, {36, 10, 50},
                                                   {36, 16, 10}, {62, 8, 120}, {62, 16, 2}};
  for (const auto& [letters, size, most_kept] : cases) {
    int kept = 0;
    for (int round = 0; round < 1000; ++round)
      kept += fold_path("/" + random_text(random, kAlphabet.substr(0, letters), size)) != "/{id}" ? 1 : 0;
    EXPECT_LE(kept, most_kept) << size << " of " << letters;
  }
}

TEST(FoldPath, ChangesNothingTheSecondTime) {
  std::mt19937 random(4);
  for (int round = 0; round < 20000; ++round) {
    const std::string path = random_text(random, "///..aaev1X%{}@;-", random() % 80);
    ASSERT_EQ(fold_path(fold_path(path)), fold_path(path)) << path;
  }
}

}  // namespace
}  // namespace hotprobe::profile
