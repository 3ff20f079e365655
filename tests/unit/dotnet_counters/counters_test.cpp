#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "dotnet/counters/decoder.h"
#include "dotnet/counters/number.h"
#include "support/counter_events.h"
#include "support/property.h"

namespace hotprobe::dotnet::counters {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Decoder decoder_of(std::string_view list) {
  return Decoder({.sources = parse_sources(list).value(), .client = "us", .session = "S"});
}

void publish(Decoder& decoder, std::string_view event, testing::TextFields fields,
             const std::string& session = "S") {
  fields.insert(fields.end(), {{"sessionId", session}, {"meterName", "Shop"}, {"instrumentName", "orders"}});
  testing::send_text_event(decoder, kMetricsProvider, event, fields);
}

TEST(Query, AsksEachNameOfBothKindsUnlessToldOtherwise) {
  const Query query{.sources = parse_sources(" A[x, y] ,EventCounters\\B,C,A[z],").value(),
                    .interval_seconds = 5};
  const auto providers = query.providers();
  ASSERT_EQ(providers.size(), 4U);
  EXPECT_EQ(providers[1].name, "B");
  EXPECT_EQ(providers[1].arguments, "EventCounterIntervalSec=5");
  EXPECT_THAT(providers[3].arguments, HasSubstr(";Metrics=A\\x,A\\y,A\\z,C;RefreshInterval=5;"));
}

TEST(Query, NoListCanAddAnArgument) {
  testing::for_seeds(3000, [](testing::Random& random) {
    const auto sources = parse_sources(random.text_from("aaab,,[];=\"\\ ", 10));
    if (!sources) {
      EXPECT_EQ(sources.error().kind, ErrorKind::usage);
      return;
    }
    const std::string arguments = Query{.sources = *sources}.providers().back().arguments;
    EXPECT_EQ(std::ranges::count(arguments, ';'), 5);
    EXPECT_EQ(std::ranges::count(arguments, '='), 6);
  });
}

TEST(Decoder, TakesOnlyRealValuesOfItsOwnSession) {
  Decoder decoder = decoder_of("Shop");
  for (const char* rate : {"", "NaN", "x", "2,5"})
    publish(decoder, "CounterRateValuePublished", {{"rate", rate}});
  publish(decoder, "CounterRateValuePublished", {{"rate", "9"}}, "another");
  const auto readings = decoder.take_readings();
  ASSERT_EQ(readings.size(), 1U);
  EXPECT_EQ(readings[0].value, 2.5);
  EXPECT_EQ(readings[0].label(), "orders (Count / 1 sec)");
}

TEST(Decoder, AHistogramGivesEachQuantileAndAnUpDownCounterItsValue) {
  Decoder decoder = decoder_of("Shop");
  publish(decoder, "HistogramValuePublished", {{"quantiles", "0.5=7;0.95=9"}, {"tags", "a=b"}});
  publish(decoder, "UpDownCounterRateValuePublished", {{"rate", "-1"}, {"value", "4"}});
  const auto readings = decoder.take_readings();
  ASSERT_EQ(readings.size(), 3U);
  EXPECT_EQ(readings[1].label(), "orders[a=b;Percentile=95]");
  EXPECT_EQ(readings[1].value, 9);
  EXPECT_EQ(readings[2].value, 4);
}

TEST(Decoder, ThePoolsLevelsAreNoRates) {
  Decoder decoder = decoder_of("System.Runtime");
  for (const char* name : {"queue.length", "thread.count", "work_item.count"}) {
    testing::send_text_event(decoder, kMetricsProvider, "CounterRateValuePublished",
                             {{"sessionId", "S"},
                              {"meterName", "System.Runtime"},
                              {"instrumentName", std::string("dotnet.thread_pool.") + name},
                              {"rate", "4"},
                              {"value", "100"}});
  }
  std::vector<std::pair<bool, double>> values;
  for (const Reading& reading : decoder.take_readings()) values.emplace_back(reading.is_rate, reading.value);
  EXPECT_THAT(values, ElementsAre(std::pair(false, 100), std::pair(false, 100), std::pair(true, 4)));
}

TEST(Decoder, ASumOfChangesIsNotShownAsALevel) {
  for (const auto& [type, label] : {std::pair{"UpDownCounter`1", "orders (change since start)"},
                                    {"ObservableUpDownCounter`1", "orders"}}) {
    Decoder decoder = decoder_of("Shop");
    publish(decoder, "BeginInstrumentReporting", {{"instrumentType", type}});
    publish(decoder, "UpDownCounterRateValuePublished", {{"rate", "-1"}, {"value", "-4"}});
    EXPECT_EQ(decoder.take_readings().at(0).label(), label);
  }
}

TEST(Decoder, AValueThatIsNoNumberIsNamedOnce) {
  Decoder decoder = decoder_of("Shop");
  for (const char* value : {"", "∞", "NaN"}) publish(decoder, "GaugeValuePublished", {{"lastValue", value}});
  EXPECT_THAT(decoder.take_problems(), ElementsAre(HasSubstr("Shop[orders] gave '∞'")));
  EXPECT_THAT(decoder.explain_silence(), ElementsAre("Shop[orders] has given no finite number"));
}

TEST(Numbers, ReadAlikeInEveryCulture) {
  // The minus sign and the decimal separator of en-US, de-DE, sv-SE, he-IL, ar-EG and fa-IR.
  const std::vector<std::pair<std::string, std::string>> cultures{{"-", "."},
                                                                  {"-", ","},
                                                                  {"\u2212", ","},
                                                                  {"\u200E-", "."},
                                                                  {"\u061C-", "\u066B"},
                                                                  {"\u200E\u2212", "\u066B"}};
  testing::for_seeds(1000, [&](testing::Random& random) {
    const auto& [minus, point] = cultures[random.below(cultures.size())];
    const double value =
        std::ldexp(static_cast<double>(random.below(2001)) - 1000, static_cast<int>(random.below(160)) - 80);
    std::string text;
    for (const char c : fmt::format("{:.17G}", value))
      text += c == '-' ? minus : c == '.' ? point : std::string(1, c);
    EXPECT_EQ(parse_in_any_culture(text), value) << text;
  });
  for (const char* text : {"", "1,2,3", "0x10", "Infinity", "1 2"})
    EXPECT_FALSE(parse_in_any_culture(text)) << text;
}

TEST(Decoder, ExplainsSilenceAndTellsEachProblemOnce) {
  Decoder decoder = decoder_of("Shop[orders,order],Shoe,System.Runtime");
  EXPECT_FALSE(decoder.found_any());
  publish(decoder, "InstrumentPublished", {});
  EXPECT_TRUE(decoder.found_any());
  EXPECT_THAT(
      decoder.explain_silence(),
      ElementsAre(HasSubstr("nothing has been recorded"), HasSubstr("no counter order; it has orders"),
                  HasSubstr("its meters are Shop"), HasSubstr("native host")));
  for (int i = 0; i < 2; ++i)
    testing::send_text_event(decoder, kMetricsProvider, "HistogramLimitReached", {{"sessionId", "S"}});
  EXPECT_THAT(decoder.take_problems(), ElementsAre(HasSubstr("--maxHistograms")));
}

TEST(Csv, AnyNameStaysOneHarmlessField) {
  testing::for_seeds(1000, [](testing::Random& random) {
    const std::string line = csv_line({.source = "s", .title = random.text_from("=@a,\"\r\n\x1b", 8)});
    bool quoted = false;
    int commas = 0;
    for (const char c : line) {
      quoted = quoted != (c == '"');
      commas += c == ',' && !quoted ? 1 : 0;
    }
    EXPECT_EQ(commas, 4);
    EXPECT_EQ(line.find_first_of("\r\n\x1b"), line.size() - 1);
    EXPECT_FALSE(line.contains("Z,s,=") || line.contains("Z,s,\"="));
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::counters
