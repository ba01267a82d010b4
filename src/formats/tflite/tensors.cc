#include <algorithm>
#include <cstring>
#include <functional>

#include "base/arithmetic.h"
#include "formats/importer.h"
#include "formats/tflite/schema.h"

// What a tensor's description means, and the compact forms in which files store constants.

namespace ferrule::tflite {
namespace {

using Owner = std::shared_ptr<const void>;

/// The width of integers that share a byte, or else 0.
int packed_bits(StoredType type) {
  if (type == StoredType::kInt2) return 2;
  return type == StoredType::kInt4 || type == StoredType::kUint4 ? 4 : 0;
}

DType unpacked_dtype(StoredType type) {
  if (packed_bits(type) == 0) return dtype_of(type);
  return type == StoredType::kUint4 ? DType::kU8 : DType::kI8;
}

/// A list of `count` elements. Of those that share a byte, the first has the lowest bits.
Tensor read_list(StoredType type, Bytes data, int64_t count, const Owner& owner) {
  const TensorType list{{unpacked_dtype(type)}, {count}};
  const int bits = packed_bits(type);
  if (bits == 0) return Tensor::borrow(list, data, owner);

  const int64_t size = ceil_div(count * bits, 8);
  require(std::ssize(data) == size, "{} integers of {} bits need {} bytes of data, but have {}",
          count, bits, size, data.size());
  const int sign = list.dtype() == DType::kI8 ? 1 << (bits - 1) : 0;
  Tensor unpacked(list);
  for (int64_t i = 0; i < count; ++i) {
    const int field = std::to_integer<int>(data[i * bits / 8] >> (i * bits % 8)) % (1 << bits);
    unpacked.data()[i] = static_cast<std::byte>((field ^ sign) - sign);
  }
  return unpacked;
}

/// An axis that a level of a sparse tensor walks, in the dense tensor's elements.
struct Walk {
  int64_t extent;
  int64_t stride;
};

/// The tensor's axes, counted in blocks, and then the axes of a block.
std::vector<Walk> sparse_axes(const Sparsity& sparsity, const Shape& shape) {
  const Axes all = identity_axes(shape.size() + sparsity.blocked.size());
  require(all.size() <= size_t{2} * kMaxRank && sparsity.levels.size() == all.size() &&
              std::ranges::is_permutation(sparsity.order, all),
          "its sparse levels do not list each axis once");
  const Shape strides = dense_strides(shape);
  std::vector<Walk> axes;
  for (size_t i = 0; i < shape.size(); ++i) axes.push_back({shape[i], strides[i]});
  for (const int64_t axis : sparsity.blocked) {
    const auto level = std::ranges::find(sparsity.order, std::ssize(axes));
    const int64_t size = sparsity.levels[level - sparsity.order.begin()].extent;
    require(axis >= 0 && axis < std::ssize(shape) && size > 0 && size <= axes[axis].extent &&
                axes[axis].extent % size == 0,
            "sparse blocks of {} do not fit axis {} of {}", size, axis, to_string(shape));
    axes.push_back({size, axes[axis].stride});
    axes[axis] = {axes[axis].extent / size, axes[axis].stride * size};
  }
  return axes;
}

Shape listed_children(const Shape& parents, const Sparsity::Level& level, const Walk& axis) {
  const Shape& segments = level.segments;
  require(segments.size() == parents.size() + 1 && std::ranges::is_sorted(segments) &&
              segments.front() == 0 && segments.back() <= std::ssize(level.indices),
          "its sparse segments do not fit its indices");
  Shape children;
  for (size_t parent = 0; parent < parents.size(); ++parent) {
    for (int64_t i = segments[parent]; i < segments[parent + 1]; ++i) {
      const int64_t index = level.indices[i];
      require(index >= 0 && index < axis.extent, "the sparse index {} is outside an axis of {}",
              index, axis.extent);
      children.push_back(parents[parent] + index * axis.stride);
    }
  }
  return children;
}

/// Where each stored element lies in the dense tensor.
Shape sparse_offsets(const Sparsity& sparsity, const Shape& shape, Bytes data) {
  const std::vector<Walk> axes = sparse_axes(sparsity, shape);
  // A dense level costs the file nothing, but each of its nodes has a segment or an element.
  int64_t most = std::ssize(data) * 4;
  for (const Sparsity::Level& level : sparsity.levels) most += std::ssize(level.segments);

  Shape offsets{0};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Walk& axis = axes[sparsity.order[i]];
    if (sparsity.levels[i].compressed) {
      offsets = listed_children(offsets, sparsity.levels[i], axis);
      continue;
    }
    require(sparsity.levels[i].extent == axis.extent, "a dense level of {} spans an axis of {}",
            sparsity.levels[i].extent, axis.extent);
    require(checked_mul(std::ssize(offsets), axis.extent) <= most,
            "it has too little data for its sparse levels");
    Shape children;
    for (const int64_t parent : offsets) {
      for (int64_t k = 0; k < axis.extent; ++k) children.push_back(parent + k * axis.stride);
    }
    offsets = std::move(children);
  }
  return offsets;
}

Tensor densified(const TensorInfo& tensor, const Sparsity& sparsity, const Owner& owner) {
  const Shape offsets = sparse_offsets(sparsity, tensor.shape, tensor.data);
  const Tensor stored = read_list(tensor.type, tensor.data, std::ssize(offsets), owner);
  const int64_t size = size_of(stored.dtype());
  Tensor dense({{stored.dtype()}, tensor.shape});
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    std::memcpy(dense.data() + offsets[i] * size, stored.data() + i * size, size);
  }
  return dense;
}

Tensor dequantized(const Tensor& stored, const Blocks& blocks) {
  const Shape& shape = stored.shape();
  require(blocks.shape.size() <= shape.size() && std::ranges::min(blocks.shape) > 0,
          "blocks of {} do not fit {}", to_string(blocks.shape), to_string(shape));
  const Shape block = with_rank(blocks.shape, shape.size());
  Shape grid(shape.size());
  std::ranges::transform(shape, block, grid.begin(), ceil_div);
  const auto read = [&](const Blocks::Numbers& numbers, std::string_view what) {
    return with_context(what, [&] {
      return read_list(numbers.type, numbers.data, element_count(grid), nullptr).reals();
    });
  };
  const std::vector<double> scales = read(blocks.scales, "its scales");
  const std::vector<double> zero_points = blocks.zero_points.data.empty()
                                              ? std::vector<double>(scales.size())
                                              : read(blocks.zero_points, "its zero points");

  std::vector<double> values = stored.reals();
  auto value = values.begin();
  Shape cell(shape.size());
  for_each_index(shape, [&](const Shape& index) {
    std::ranges::transform(index, block, cell.begin(), std::divides());
    const int64_t at = flat_index(cell, grid);
    *value = (*value - zero_points[at]) * scales[at];
    ++value;
  });
  return Tensor::from_reals({{}, shape}, values);
}

Element element_as(const TensorInfo& tensor, DType dtype) {
  if (tensor.custom_quantization) {
    fail(Fault::kUnsupported, "custom and multi-axis quantization are not supported");
  }
  // Converters leave scales on floats, where they mean nothing, and unreliable ones on biases.
  const bool narrow = is_byte(dtype) || dtype == DType::kI16;
  if (!narrow || tensor.scales.empty() || tensor.scales == std::vector{0.0F}) return {dtype};
  return {dtype, make_quantization(tensor.scales, tensor.zero_points, tensor.quantized_axis)};
}

}  // namespace

Element TensorInfo::element() const {
  require(!sparsity && !blocks, "only constants can be sparse, or quantized in blocks");
  return element_as(*this, contained ? kComplexBits : dtype_of(type));
}

Tensor TensorInfo::load(const Owner& owner) const {
  const TensorType dense{element_as(*this, unpacked_dtype(type)), shape};
  if (dense.count() == 0) return Tensor(dense);
  require(!data.empty() || sparsity, "has no data, and no earlier layer computes it");
  if (!sparsity && !blocks && packed_bits(type) == 0) return Tensor::borrow(dense, data, owner);
  const Tensor stored =
      sparsity ? densified(*this, *sparsity, owner) : read_list(type, data, dense.count(), owner);
  return blocks ? dequantized(stored.retyped({{dense.dtype()}, shape}), *blocks)
                : stored.retyped(dense);
}

}  // namespace ferrule::tflite
