#include "plugins/tflite/builtin_data.h"

#include <cstring>
#include <map>

#include "base/arithmetic.h"
#include "base/error.h"

namespace ferrule::delegate {
namespace {

enum class Stored : uint8_t {
  kWord,  ///< An int, a float, or an enum with the schema's numbers.
  kBool,
  kMode,    ///< An enum that has "unknown" in front of the schema's values.
  kAxes,    ///< Room for eight ints, and then their count.
  kFloats,  ///< A count, and then a pointer.
};

struct Member {
  Member(int number, Stored as = Stored::kWord, int first_version = 1)
      : field(number), stored(as), since(first_version) {}

  int field;  ///< Its number in the schema's table.
  Stored stored;
  int since;  ///< The version of the operator that brought it, if boards may lack that.
};

/// A struct's members in order, up to the last that Ferrule reads.
struct Layout {
  tflite::OptionsType type{};
  std::vector<Member> members;
};

const std::map<std::string_view, Layout>& layouts() {
  using enum tflite::OptionsType;
  using enum Stored;
  const auto flag = [](int field) { return Member(field, kBool); };
  static const Member kPadding(0, kMode);
  static const Layout kPools{kPool, {kPadding, 1, 2, 3, 4, 5}};
  static const Layout kVolumes{kConv3d, {kPadding, 2, 3, 1, 6, 7, 5, 4}};
  static const Layout kReductions{kReducer, {flag(0)}};
  static const std::map<std::string_view, Layout> kAll{
      {"ADD", {kAdd, {0}}},
      {"AVERAGE_POOL_2D", kPools},
      {"BATCH_MATMUL", {kBatchMatMul, {flag(0), flag(1)}}},
      {"BUCKETIZE", {kBucketize, {Member(0, kFloats)}}},
      {"CONCATENATION", {kConcatenation, {0, 1}}},
      {"CONV_2D", {kConv, {kPadding, 1, 2, 3, 4, 5}}},
      {"CONV_3D", kVolumes},
      {"CONV_3D_TRANSPOSE", kVolumes},
      {"CUMSUM", {kCumsum, {flag(0), flag(1)}}},
      {"DEPTHWISE_CONV_2D", {kDepthwiseConv, {kPadding, 1, 2, 3, 4, 5, 6}}},
      {"DEPTH_TO_SPACE", {kDepthToSpace, {0}}},
      {"DIV", {kDiv, {0}}},
      {"FAKE_QUANT", {kFakeQuant, {0, 1, 2, flag(3)}}},
      {"FULLY_CONNECTED", {kFullyConnected, {0, 1, flag(2)}}},
      {"GATHER", {kGather, {0, 1}}},
      {"GELU", {kGelu, {flag(0)}}},
      {"L2_NORMALIZATION", {kL2Norm, {0}}},
      {"L2_POOL_2D", kPools},
      {"LEAKY_RELU", {kLeakyRelu, {0}}},
      {"LOCAL_RESPONSE_NORMALIZATION", {kLocalResponseNorm, {0, 1, 2, 3}}},
      {"MAX_POOL_2D", kPools},
      {"MEAN", kReductions},
      {"MIRROR_PAD", {kMirrorPad, {Member(0, kMode)}}},
      {"MUL", {kMul, {0}}},
      {"ONE_HOT", {kOneHot, {0}}},
      {"PACK", {kPack, {0, 1}}},
      {"REDUCE_ALL", kReductions},
      {"REDUCE_ANY", kReductions},
      {"REDUCE_MAX", kReductions},
      {"REDUCE_MIN", kReductions},
      {"REDUCE_PROD", kReductions},
      {"RESHAPE", {kReshape, {Member(0, kAxes)}}},
      {"RESIZE_BILINEAR", {kResizeBilinear, {flag(2), flag(3)}}},
      {"RESIZE_NEAREST_NEIGHBOR", {kResizeNearest, {flag(0), flag(1)}}},
      {"REVERSE_SEQUENCE", {kReverseSequence, {0, 1}}},
      {"SOFTMAX", {kSoftmax, {0}}},
      {"SPACE_TO_DEPTH", {kSpaceToDepth, {0}}},
      {"SQUEEZE", {kSqueeze, {Member(0, kAxes)}}},
      {"STRIDED_SLICE", {kStridedSlice, {0, 1, 2, 3, 4, Member(5, kBool, 8)}}},
      {"SUB", {kSub, {0}}},
      {"SUM", kReductions},
      {"TRANSPOSE_CONV", {kTransposeConv, {kPadding, 1, 2, Member(3, kWord, 4)}}},
      {"UNPACK", {kUnpack, {0, 1}}},
      // The options of these only repeat what their tensors say.
      {"ARG_MAX", {}},
      {"ARG_MIN", {}},
      {"CAST", {}},
      {"SHAPE", {}},
      {"SPARSE_TO_DENSE", {}},
      {"SPLIT", {}},
      {"SPLIT_V", {}},
      {"UNIQUE", {}},
  };
  return kAll;
}

/// Walks a C struct.
class MemberReader {
 public:
  explicit MemberReader(const void* data) : data_(static_cast<const std::byte*>(data)) {}

  template <class T>
  T next() {
    T value;
    offset_ = round_up(offset_, alignof(T));
    std::memcpy(&value, data_ + offset_, sizeof(T));
    offset_ += sizeof(T);
    return value;
  }

 private:
  const std::byte* data_;
  int64_t offset_ = 0;
};

Field next_field(TableWriter& writer, MemberReader& reader, const Member& member) {
  switch (member.stored) {
    case Stored::kWord: return {member.field, reader.next<int32_t>()};
    case Stored::kBool: return {member.field, reader.next<uint8_t>()};
    case Stored::kMode: return {member.field, reader.next<int32_t>() - 1};
    case Stored::kAxes: {
      const auto axes = reader.next<std::array<int32_t, 8>>();
      const size_t count = std::min<size_t>(reader.next<int32_t>(), axes.size());
      return {member.field, writer.list(std::span(axes).first(count))};
    }
    case Stored::kFloats: break;
  }
  const size_t count = reader.next<int32_t>();
  return {member.field, writer.list(std::span(reader.next<const float*>(), count))};
}

}  // namespace

OptionsTable write_options(TableWriter& writer, std::string_view op, int version,
                           const void* data) {
  if (data == nullptr) return {};
  const auto layout = layouts().find(op);
  if (layout == layouts().end()) fail(Fault::kUnsupported, "the delegate cannot read its options");
  MemberReader reader(data);
  std::vector<Field> fields;
  for (const Member& member : layout->second.members) {
    const Field& field = fields.emplace_back(next_field(writer, reader, member));
    // Either the file understates the version, or the host is older and its struct ends before.
    if (version < member.since && field.scalar != 0) {
      fail(Fault::kUnsupported, "it has an option of version {}, but declares version {}",
           member.since, version);
    }
  }
  return {layout->second.type, writer.table(fields)};
}

std::vector<int> callees_of(std::string_view op, const void* data) {
  if (data == nullptr) return {};
  MemberReader reader(data);
  if (op == "IF" || op == "WHILE") return {reader.next<int32_t>(), reader.next<int32_t>()};
  if (op == "STABLEHLO_COMPOSITE") {
    reader.next<const char*>();  // Its name.
  } else if (op != "CALL_ONCE") {
    return {};
  }
  return {reader.next<int32_t>()};
}

}  // namespace ferrule::delegate
