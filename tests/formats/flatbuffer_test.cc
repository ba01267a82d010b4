#include "formats/tflite/flatbuffer.h"

#include <flatbuffers/flexbuffers.h>
#include <gmock/gmock.h>

#include <array>
#include <vector>

#include "base/error.h"
#include "formats/tflite/flexbuffer.h"

namespace ferrule::tflite {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

/// A table whose field 0 is 42, field 1 is absent, and field 2 is the list [7, -8].
/// One word points to it, three are its vtable, three the table, and three the list.
constexpr std::array<int32_t, 10> kWords{16, 10 | 12 << 16, 4, 8, 12, 42, 4, 2, 7, -8};

TEST(FlatBuffer, ReadsFieldsAndDefaults) {
  FlatBuffer file(std::as_bytes(std::span(kWords)));
  const Table root = Table::root(file);
  EXPECT_EQ(root.integer(0), 42);
  EXPECT_EQ(root.scalar<int32_t>(1, 5), 5);
  EXPECT_THAT((root.list<int32_t, int64_t>(2)), ElementsAre(7, -8));
  EXPECT_FALSE(root.has(3));
  EXPECT_THAT(root.table(1).string(0), IsEmpty());
}

TEST(FlatBuffer, RefusesEveryTruncation) {
  for (size_t size = 0; size < sizeof(kWords); ++size) {
    FlatBuffer file(std::as_bytes(std::span(kWords)).first(size));
    EXPECT_THROW(Table::root(file).list<int32_t>(2), Error) << size;
  }
}

TEST(FlatBuffer, RefusesOffsetsAndLengthsThatLeaveTheFile) {
  for (const size_t word : {0, 4, 6, 7}) {
    for (const int32_t value : {INT32_MIN, -64, 64, INT32_MAX}) {
      auto words = kWords;
      words[word] = value;
      FlatBuffer file(std::as_bytes(std::span(words)));
      EXPECT_THROW(Table::root(file).list<int32_t>(2), Error) << word << " = " << value;
    }
  }
}

TEST(FlatBuffer, BoundsWhatSharedOffsetsCanCopy) {
  FlatBuffer file(std::as_bytes(std::span(kWords)));
  const auto copy_often = [&] {
    for (int i = 0; i < 1000; ++i) Table::root(file).list<int32_t>(2);
  };
  EXPECT_THAT(copy_often, ThrowsMessage<Error>(HasSubstr("over and over")));
}

/// The widest value decides how wide all of them are stored.
std::vector<uint8_t> flex_map(double widest) {
  flexbuffers::Builder builder;
  builder.Map([&] {
    builder.Int("count", -3);
    builder.Bool("flag", true);
    builder.String("name", "text");
    if (widest != 0) builder.Double("scale", widest);
  });
  builder.Finish();
  return builder.GetBuffer();
}

TEST(FlexMap, ReadsNumbersOfEachWidth) {
  for (const double scale : {0.0, 0.5, 0.1}) {
    const std::vector<uint8_t> bytes = flex_map(scale);
    const FlexMap map(std::as_bytes(std::span(bytes)));
    EXPECT_EQ(map.integer("count"), -3);
    EXPECT_EQ(map.integer("flag"), 1);
    EXPECT_EQ(map.real("scale", 0), scale);
    EXPECT_EQ(map.integer("coun", 7), 7);
    EXPECT_THAT([&] { map.real("counts"); }, ThrowsMessage<Error>(HasSubstr("is missing")));
    EXPECT_THAT([&] { map.real("name"); }, ThrowsMessage<Error>(HasSubstr("not a number")));
  }
}

// The sanitizers judge the reads that succeed.
TEST(FlexMap, StaysWithinItsBytesWhicheverIsChanged) {
  const std::vector<uint8_t> sound = flex_map(0.5);
  int refused = 0;
  for (size_t at = 0; at < sound.size(); ++at) {
    for (const uint8_t value : {0, 1, 9, 37, 128, 255}) {
      std::vector<uint8_t> bytes = sound;
      bytes[at] = value;
      try {
        FlexMap(std::as_bytes(std::span(bytes))).real("scale");
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_THROW(FlexMap{std::span<const std::byte>{}}, Error);
}

}  // namespace
}  // namespace ferrule::tflite
