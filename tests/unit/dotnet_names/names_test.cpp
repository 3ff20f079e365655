#include <gtest/gtest.h>

#include <array>

#include "base/text.h"
#include "dotnet/names/aot_symbol.h"
#include "dotnet/names/method_name.h"
#include "dotnet/names/type_spelling.h"
#include "support/property.h"

namespace hotprobe::dotnet::names {
namespace {

std::string shown(std::string_view type, std::string_view method) {
  return method_frame(type, method, "Shop").name();
}

TEST(MethodName, KeepsEveryPart) {
  EXPECT_EQ(method_frame("Shop.Orders+<GetAsync>d__4", "MoveNext", "Shop.Api"),
            (profile::Frame{.function = "GetAsync",
                            .class_name = "Shop.Orders",
                            .module = "Shop.Api",
                            .kind = profile::FrameKind::managed,
                            .raw_name = "Shop.Orders+<GetAsync>d__4.MoveNext"}));
}

TEST(MethodName, StateMachines) {
  EXPECT_EQ(shown("Shop.Orders`1+<Load>d__4`1[TKey,TRow]", "MoveNext"), "Shop.Orders<TKey>.Load<TRow>");
  EXPECT_EQ(shown("Orders+<Items>d__2", "System.IDisposable.Dispose"), "Orders.Items.IDisposable.Dispose");
  EXPECT_EQ(shown("Orders+<Items>d__2", "<>m__Finally1"), "Orders.Items.finally");
  EXPECT_EQ(shown("Orders+<Items>d__2", ".ctor"), "Orders.Items.new");
  EXPECT_EQ(
      shown("Map+<System-Collections-Generic-IEnumerable<Shop-Pair<K\\,V>>-GetEnumerator>d__5", "MoveNext"),
      "Map.IEnumerable<Pair<K, V>>.GetEnumerator");
}

TEST(MethodName, LambdasAndLocalFunctions) {
  EXPECT_EQ(shown("Shop.Orders+<>c", "<Total>b__2_0"), "Shop.Orders.Total.lambda#1");
  EXPECT_EQ(shown("Shop.Orders+<>c__DisplayClass2_0", "<Total>b__1"), "Shop.Orders.Total.lambda#2");
  EXPECT_EQ(shown("Shop.Orders+<>c+<<Total>b__2_0>d", "MoveNext"), "Shop.Orders.Total.lambda#1");
  EXPECT_EQ(shown("Orders+<>c__3`1[TRow]", "<Sort>b__3_0"), "Orders.Sort<TRow>.lambda#1");
  EXPECT_EQ(shown("Orders", "<Total>g__Round|2_1"), "Orders.Total.Round");
  EXPECT_EQ(shown("Orders+<<Total>g__Fetch|2_1>d", "MoveNext"), "Orders.Total.Fetch");
  EXPECT_EQ(shown("Orders+<>c", "<.ctor>b__0_0"), "Orders.Orders.lambda#1");
  EXPECT_EQ(shown("Orders+<>c+<<-cctor>b__0_0>d", "MoveNext"), "Orders.Orders (static).lambda#1");
  EXPECT_EQ(shown("Orders+<>c__DisplayClass2_0", ".ctor"), "Orders.closure");
}

TEST(MethodName, TopLevelStatements) {
  EXPECT_EQ(shown("Program", "<Main>$"), "Program.Main");
  EXPECT_EQ(shown("<Program>$", "<Main>"), "Program.Main");
  EXPECT_EQ(shown("Program+<<Main>$>d__0", "MoveNext"), "Program.Main");
  EXPECT_EQ(shown("Program+<>c+<<<Main>$>b__0_2>d", "MoveNext"), "Program.Main.lambda#3");
  EXPECT_EQ(shown("Program", "<<Main>$>g__Work|0_0"), "Program.Main.Work");
}

TEST(MethodName, ConstructorsInterfacesAndSpecialTypes) {
  EXPECT_EQ(shown("Shop.Cache`1+Entry[T]", ".ctor"), "Shop.Cache<T>.Entry.Entry");
  EXPECT_EQ(shown("Shop.Orders", ".cctor"), "Shop.Orders.Orders (static)");
  EXPECT_EQ(shown("Shop.Id", "System.IEquatable<Shop.Id>.Equals"), "Shop.Id.IEquatable<Id>.Equals");
  EXPECT_EQ(shown("Shop.<Orders>F9A0C__Helper", "Run"), "Shop.Helper.Run");
  EXPECT_EQ(shown("<>f__AnonymousType0`1[System.Int32]", "Equals"), "AnonymousType<int>.Equals");
  EXPECT_EQ(shown("<PrivateImplementationDetails>", "Hash"), "<PrivateImplementationDetails>.Hash");
}

TEST(MethodName, Generics) {
  EXPECT_EQ(shown("System.Collections.Generic.Dictionary`2+Enumerator[TKey,TValue]", "MoveNext"),
            "System.Collections.Generic.Dictionary<TKey, TValue>.Enumerator.MoveNext");
  EXPECT_EQ(shown("Enumerable", "Select[TSource,TResult]"), "Enumerable.Select<TSource, TResult>");
  EXPECT_EQ(shown("Task`1[System.__Canon]", "get_Result"), "Task<T>.get_Result");
  EXPECT_EQ(shown("Map`2", "Add"), "Map<T1, T2>.Add");
  EXPECT_EQ(shown("Map`2[System.__Canon,Shop.Pair`2[System.Int32[],System.__Canon]]", "Add"),
            "Map<T1, Pair<int[], T2>>.Add");
  EXPECT_EQ(shown("List`1[[System.Int64, System.Private.CoreLib]]", "Add"), "List<long>.Add");
  EXPECT_EQ(shown("Builder`1+Box`1[System.Boolean,Shop.Orders+<GetAsync>d__4]", "MoveNext"),
            "Builder<bool>.Box<Orders.GetAsync>.MoveNext");
  EXPECT_EQ(shown("System.Int32[,]", "Get"), "System.Int32[,].Get");
}

TEST(MethodName, VisualBasicAndFSharp) {
  EXPECT_EQ(shown("Shop.Orders+VB$StateMachine_3_Get_All", "MoveNext"), "Shop.Orders.Get_All");
  EXPECT_EQ(shown("Shop.Orders+_Closure$__3-0", "_Lambda$__1"), "Shop.Orders.lambda#2");
  EXPECT_EQ(shown("Shop.Orders+total@12-1", "Invoke"), "Shop.Orders.total@12-1");
  EXPECT_EQ(shown("Shop.Orders+fetch@30", "MoveNext"), "Shop.Orders.fetch");
  EXPECT_EQ(shown("<StartupCode$Shop>.$Program", "main@"), "Program.main");
}

TEST(MethodName, StubsAndDynamicMethodsAreLabelled) {
  EXPECT_EQ(dynamic_method_frame("IL_STUB_PInvoke"), (profile::Frame{.function = "[stub] PInvoke",
                                                                     .kind = profile::FrameKind::stub,
                                                                     .raw_name = "IL_STUB_PInvoke"}));
  EXPECT_EQ(dynamic_method_frame("lambda_method7").name(), "[dynamic] lambda_method7");
  EXPECT_EQ(dynamic_method_frame(" ").name(), "[dynamic]");
  EXPECT_EQ(dynamic_method_frame("").kind, profile::FrameKind::dynamic);
}

std::string shown_aot(std::string_view symbol) {
  const auto frame = aot_frame(symbol, "My.App");
  return frame ? frame->module + "!" + frame->name() : "native";
}

TEST(AotSymbol, ReadsLikeAManagedName) {
  EXPECT_EQ(shown_aot("My_App_Shop_Orders__get_Price"), "My.App!Shop.Orders.get_Price");
  EXPECT_EQ(shown_aot("My_App_Shop_Cart_1<System___Canon>__Sum"), "My.App!Shop.Cart<T>.Sum");
  EXPECT_EQ(shown_aot("My_App_Orders__Serve_d__2__MoveNext"), "My.App!Orders.Serve");
  EXPECT_EQ(shown_aot("My_App_Orders___c___Main_b__1_0"), "My.App!Orders.Main.lambda#1");
  EXPECT_EQ(shown_aot("My_App_Orders___c__DisplayClass1_0___Main_b__2"), "My.App!Orders.Main.lambda#3");
  EXPECT_EQ(shown_aot("My_App_Orders___c___Main_b__1_0_d__MoveNext"), "My.App!Orders.Main.lambda#1");
  EXPECT_EQ(shown_aot("My_App_Orders___Run_g__Local_20_0"), "My.App!Orders.Run.Local");
  EXPECT_EQ(shown_aot("My_App_Program___Main__"), "My.App!Program.Main");
  EXPECT_EQ(shown_aot("System_Console_System_ConsolePal___ctor_0"),
            "System.Console!System.ConsolePal.ConsolePal");
  EXPECT_EQ(shown_aot("<Boxed>X<Y>__<unbox>S_P_CoreLib_System_List_1_Enumerator__MoveNext"),
            "System.Private.CoreLib!System.List<T>.Enumerator.MoveNext");
  for (const char* symbol : {"_ZN3WKS7gc_heap2gcEv", "RhpNewFast", "__GetGCStaticBase_My_App_Orders", ""})
    EXPECT_EQ(shown_aot(symbol), "native");
}

void expect_presentable(const profile::Frame& frame) {
  const std::string name = frame.name();
  EXPECT_FALSE(trim(frame.function).empty());
  EXPECT_EQ(name.find('`'), std::string::npos) << name;
  EXPECT_EQ(name.find("__Canon"), std::string::npos) << name;
  EXPECT_EQ(valid_utf8(name), name);
  EXPECT_LT(name.size(), 64U << 10);
}

TEST(MethodName, AnyMixOfTheGrammarIsPresentable) {
  static constexpr auto kPieces = std::to_array<std::string_view>({"<",
                                                                   ">",
                                                                   "[",
                                                                   "]",
                                                                   "+",
                                                                   ".",
                                                                   ",",
                                                                   "`",
                                                                   "`2",
                                                                   "`99999",
                                                                   "\\",
                                                                   "d__1",
                                                                   "b__",
                                                                   "g__",
                                                                   "|",
                                                                   "$",
                                                                   "<>c",
                                                                   "@1",
                                                                   "System.__Canon",
                                                                   "A",
                                                                   "é",
                                                                   "\xff",
                                                                   ".ctor",
                                                                   "MoveNext",
                                                                   "-",
                                                                   "[]",
                                                                   "VB$StateMachine_",
                                                                   "F__"});
  testing::for_seeds(5000, [](testing::Random& random) {
    std::array<std::string, 2> texts;
    for (std::string& text : texts)
      for (uint64_t count = random.below(14); count > 0; --count)
        text += kPieces[random.below(kPieces.size())];
    expect_presentable(method_frame(texts[0], texts[1], "A"));
    expect_presentable(dynamic_method_frame(texts[1]));
  });
}

TEST(AotSymbol, AnySymbolIsPresentable) {
  testing::for_seeds(5000, [](testing::Random& random) {
    const std::string symbol = (random.one_in(2) ? "S_P_" : "") + random.text_from("______bcdg1<>A", 24);
    if (const auto frame = aot_frame(symbol, "A")) expect_presentable(*frame);
  });
}

TEST(MethodName, DeepNestingIsCutOff) {
  for (const std::string_view piece : {"A`1[", "<", "A`32+", "<a>b__", "[]"}) {
    std::string text;
    while (text.size() < 1'000'000) text += piece;
    expect_presentable(method_frame(text, text, text));
  }
  expect_presentable(method_frame("A", std::string(2000, '<') + "M" + std::string(2000, '>'), "A"));
}

TEST(TypeNames, ReadAsCSharp) {
  EXPECT_EQ(display_type_name("Dictionary`2+Entry[System.Int32,List`1[System.String[]]][]"),
            "Dictionary+Entry<System.Int32,List<System.String[]>>[]");
  EXPECT_EQ(display_type_name("System.Int32[,]"), "System.Int32[,]");
  testing::for_seeds(200, [](testing::Random& random) {
    const std::string name = random.text_from("a[],*", 12);
    EXPECT_EQ(display_type_name(name).size(), name.size());
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::names
