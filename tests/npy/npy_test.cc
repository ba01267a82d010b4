#include "formats/npy/npy.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/memory.h"
#include "formats/npy/npz.h"

namespace ferrule {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using namespace std::string_literals;

/// From a buffer of the exact size, so that a sanitizer sees any read past it.
Tensor decode(std::string_view file) {
  const auto data = allocate_bytes(std::ssize(file));
  std::ranges::copy(std::as_bytes(std::span(file)), data.get());
  return decode_npy({data, file.size()});
}

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr,
                     fortran ? "True" : "False", shape);
}

TEST(Npy, ReadsEveryVersion) {
  for (const char version : {1, 2, 3}) {
    const Tensor tensor = decode(npy(header("'|u1'", "(3,)"), "\1\2\3", version));
    EXPECT_EQ(to_string(tensor.type()), "uint8 3");
    EXPECT_THAT(tensor.integers(), ElementsAre(1, 2, 3));
  }
}

TEST(Npy, ReadsBigEndianFortranOrder) {
  const Tensor tensor = decode(npy(header("'>i2'", "(2, 3)", true), "\0\1\0\4\0\2\0\5\0\3\1\0"s));
  EXPECT_THAT(tensor.shape(), ElementsAre(2, 3));
  EXPECT_THAT(tensor.integers(), ElementsAre(1, 2, 3, 4, 5, 256));
}

TEST(Npy, ReadsOtherWritersHeaders) {
  const Tensor tensor =
      decode(npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"=i1"})", "\xff\x01"));
  EXPECT_EQ(to_string(tensor.type()), "int8 1x2");
  EXPECT_THAT(tensor.integers(), ElementsAre(-1, 1));
}

TEST(Npy, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1,2,3\n", "not a .npy file"},
      {"PK\3\4", "is an archive"},
      {npy(header("'|u1'", "()"), "x", 4), "version 4"},
      {npy(header("'<c8'", "()"), ""), "dtype 'c8'"},
      {npy(header("'|O'", "()"), ""), "dtype 'O'"},
      {npy(header("[('a', '<f4')]", "()"), ""), "structured"},
      {npy(header("'<f4'", "(2,)"), "1234"), "needs 8 bytes of data, but has 4"},
      {npy(header("'<f4'", "(-1,)"), ""), "negative"},
      {npy(header("'<f4'", "(4294967296, 4294967296)"), ""), "over the limit"},
      {npy(header("'<f4'", "(two,)"), ""), "not a tuple"},
      {npy("{'descr': '<f4', 'fortran_order': False}", ""), "no 'shape'"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { decode(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string file = encode_npy(Tensor({{DType::kF32}, {2, 3}}));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(decode(file.substr(0, size)), Error) << size;
  }
}

TEST(Npy, RandomTensorsSurviveTheRoundTrip) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    Shape shape(random() % 5);
    for (int64_t& extent : shape) extent = random() % 5;
    const Tensor tensor({{static_cast<DType>(trial % 9)}, shape});
    for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(random());

    const std::string file = encode_npy(tensor);
    EXPECT_EQ((file.size() - tensor.bytes().size()) % 64, 0);
    const Tensor read = decode(file);
    EXPECT_EQ(read.type(), tensor.type());
    EXPECT_TRUE(std::ranges::equal(read.bytes(), tensor.bytes())) << to_string(tensor.type());
  }
}

TEST(Npz, StoresEachArrayUncompressedUnderItsName) {
  const Tensor tensor({{DType::kF32}, {100}});
  const std::vector<std::byte> bytes = encode_npz(std::vector<NpzEntry>{{"head/out:0", tensor}});
  const std::string archive(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  EXPECT_THAT(archive, HasSubstr("head/out:0.npy"));
  EXPECT_THAT(archive, HasSubstr(encode_npy(tensor)));
}

TEST(Npz, RefusesTwoArraysOfOneName) {
  const std::vector<NpzEntry> entries(2, {"y", Tensor({{DType::kF32}, {1}})});
  EXPECT_THAT([&] { encode_npz(entries); }, ThrowsMessage<Error>(HasSubstr("'y.npy'")));
}

}  // namespace
}  // namespace ferrule
