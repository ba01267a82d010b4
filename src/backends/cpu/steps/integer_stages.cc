#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "backends/cpu/steps/integer_stages.h"
#include "ops/numbers.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kBlock = 128;
using Block = std::array<int64_t, kBlock>;

template <class Visit>
void with_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kI8: return visit(int8_t{});
    case DType::kI16: return visit(int16_t{});
    case DType::kU16: return visit(uint16_t{});
    case DType::kI32: return visit(int32_t{});
    case DType::kU32: return visit(uint32_t{});
    case DType::kI64: return visit(int64_t{});
    case DType::kF32: return visit(float{});
    default: return visit(uint8_t{});
  }
}

template <class T>
int64_t read(const std::byte* from) {
  T value{};
  std::memcpy(&value, from, sizeof value);
  if constexpr (std::floating_point<T>) {
    if (std::abs(value) < 0x1p63F) return static_cast<int64_t>(value);
    return std::isnan(value) ? 0 : value > 0 ? INT64_MAX : INT64_MIN;
  } else {
    return value;
  }
}

/// Blocks start at multiples of any pattern that an operand repeats.
void read_block(const Operand& operand, DType dtype, int64_t row, int64_t first, int64_t count,
                Block& block) {
  const int64_t size = size_of(dtype);
  const std::byte* start = operand.rows.data + row * operand.rows.stride;
  if (operand.repeat == 0) return widen(dtype, start + first * size, size, count, block.data());
  const int64_t period = operand.repeat / size;
  widen(dtype, start, size, period, block.data());
  if (period == 1) return std::fill(&block[1], block.data() + count, block[0]);
  for (int64_t i = period; i < count; ++i) block[i] = block[i - period];
}

void narrow(std::span<int64_t> values, DType dtype, std::byte* to) {
  if (dtype == DType::kBool) {
    for (int64_t& value : values) value = value != 0 ? 1 : 0;
  }
  with_type(dtype, [&]<class T>(T) {
    std::ranges::transform(values, reinterpret_cast<T*>(to),
                           [](int64_t value) { return static_cast<T>(value); });
  });
}

void combine_block(BinaryKind kind, std::span<int64_t> a, const Block& b) {
  const auto each = [&](auto function) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = static_cast<int64_t>(function(a[i], b[i]));
  };
  // The commonest kinds get a loop of their own. Unsigned arithmetic wraps around.
  switch (kind) {
    case BinaryKind::kAdd: return each(std::plus<uint64_t>{});
    case BinaryKind::kSub: return each(std::minus<uint64_t>{});
    case BinaryKind::kMul: return each(std::multiplies<uint64_t>{});
    case BinaryKind::kAnd: return each(std::bit_and{});
    case BinaryKind::kOr: return each(std::bit_or{});
    case BinaryKind::kEqual: return each(std::equal_to{});
    default: return each([&](int64_t x, int64_t y) { return combine(kind, x, y); });
  }
}

/// Calls `change(values, row, first)` on each block of the first operand, and stores the values.
template <class Change>
void for_each_block(const StageArgs& args, Change change) {
  const StageConstants& types = *args.constants;
  const int64_t size = size_of(types.result_type);
  Block block;
  for (int64_t row = 0; row < args.rows; ++row) {
    for (int64_t first = 0; first < args.count; first += kBlock) {
      const std::span values = std::span(block).first(std::min(kBlock, args.count - first));
      read_block(args.a, types.a_type, row, first, std::ssize(values), block);
      change(values, row, first);
      narrow(values, types.result_type, args.output.data + row * args.output.stride + first * size);
    }
  }
}

}  // namespace

bool is_countable(const Element& element) {
  return !element.real() && element.dtype != DType::kU64;
}

void widen(DType dtype, const std::byte* from, int64_t stride, int64_t count, int64_t* to) {
  with_type(dtype, [=]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) to[i] = read<T>(from + i * stride);
  });
}

void integer_binary(const StageArgs& args) {
  Block b;
  for_each_block(args, [&](std::span<int64_t> a, int64_t row, int64_t first) {
    read_block(args.b, args.constants->b_type, row, first, std::ssize(a), b);
    combine_block(args.constants->kind, a, b);
  });
}

void integer_cast(const StageArgs& args) {
  for_each_block(args, [](std::span<int64_t> /*values*/, int64_t /*row*/, int64_t /*first*/) {});
}

}  // namespace ferrule::cpu
