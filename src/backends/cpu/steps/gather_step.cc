#include <cstring>
#include <utility>

#include "backends/cpu/loop_nest.h"
#include "backends/cpu/steps/indices.h"
#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kGatherTaskBytes = 64 << 10;
/// Copies items of adjoining bytes. A tile's rows are the indices, and its columns another loop.
class GatherStep final : public Step {
 public:
  /// `output` has the indices along `axis` alone.
  GatherStep(Indices indices, View data, View output, int axis)
      : indices_(std::move(indices)),
        data_(std::move(data)),
        output_(std::move(output)),
        axis_(axis),
        nest_(tile()) {}

  int64_t tasks() const override { return nest_.tasks(); }

  void run(int64_t task, const Workspace& workspace) const override {
    nest_.for_each_tile(task, [&](const Offsets& at, int64_t rows, int64_t columns) {
      IndexBlock block;
      for (int64_t first = 0; first < rows; first += kIndexBlock) {
        const int64_t count = std::min(kIndexBlock, rows - first);
        indices_.read(workspace, at[kIndex] + first, 1, count, data_.shape[axis_], block);
        copy(std::span(block).first(count), columns, data_.data(workspace) + at[kData],
             output_.data(workspace) + at[kOutput] + first * output_.strides[axis_]);
      }
    });
  }

 private:
  static constexpr size_t kOutput = 0;
  static constexpr size_t kData = 1;
  static constexpr size_t kIndex = 2;

  TiledNest tile() {
    std::array views{output_, data_};
    views[kOutput].shape[axis_] = 1;
    std::vector<Loop> loops = nest(views);
    item_ = data_.element_size;
    if (!loops.empty() && loops.back().strides[kOutput] == item_ &&
        loops.back().strides[kData] == item_) {
      item_ *= take_innermost(loops).count;
    }
    const Loop columns = take_innermost(loops);
    const Loop rows{output_.shape[axis_], {output_.strides[axis_], 0, 1}};
    const int64_t items = ceil_div(kGatherTaskBytes, item_);
    return {std::move(loops), rows, columns, {items, items, std::min(items, kIndexBlock)}};
  }

  void copy(std::span<const int64_t> indices, int64_t columns, const std::byte* data,
            std::byte* output) const {
    const Offsets& column = nest_.columns().strides;
    const int64_t from = data_.strides[axis_];
    const int64_t to = output_.strides[axis_];
    const auto copy_items = [&](auto size) {
      for (int64_t j = 0; j < columns; ++j, data += column[kData], output += column[kOutput]) {
        for (int64_t i = 0; i < std::ssize(indices); ++i) {
          std::memcpy(output + i * to, data + indices[i] * from, size);
        }
      }
    };
    if (item_ == 1) return copy_items(std::integral_constant<size_t, 1>{});
    if (item_ == kWord) return copy_items(std::integral_constant<size_t, kWord>{});
    copy_items(item_);
  }

  Indices indices_;
  View data_;
  View output_;
  int axis_;
  int64_t item_ = 0;
  TiledNest nest_;
};

/// An index within `extent`, which counts `stride` times.
struct Coordinate {
  int64_t extent;
  int64_t stride;
};

/// Each offset is what its position alone gives, plus its coordinates times their strides.
class OffsetsStep final : public Step {
 public:
  OffsetsStep(Indices indices, std::vector<Coordinate> coordinates, Tensor origins, View output)
      : indices_(std::move(indices)),
        coordinates_(std::move(coordinates)),
        origins_(std::move(origins)),
        output_(std::move(output)),
        pieces_(origins_.type().count(), origins_.type().bytes() / kGatherTaskBytes) {}

  int64_t tasks() const override { return pieces_.pieces(); }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t width = std::ssize(coordinates_);
    IndexBlock block;
    for (int64_t first = pieces_.begin(task), end = pieces_.begin(task + 1); first < end;
         first += kIndexBlock) {
      const int64_t count = std::min(kIndexBlock, end - first);
      int64_t* offsets = reinterpret_cast<int64_t*>(output_.data(workspace)) + first;
      std::ranges::copy(origins_.values<int64_t>().subspan(first, count), offsets);
      for (int64_t j = 0; j < width; ++j) {
        indices_.read(workspace, first * width + j, width, count, coordinates_[j].extent, block);
        for (int64_t i = 0; i < count; ++i) offsets[i] += block[i] * coordinates_[j].stride;
      }
    }
  }

 private:
  Indices indices_;
  std::vector<Coordinate> coordinates_;
  Tensor origins_;
  View output_;
  Split pieces_;
};

void plan_offsets(Planner& planner, const Shape& shape, int first_axis, int end_axis) {
  const Node& node = planner.node();
  std::vector<Coordinate> coordinates;
  for (int axis = first_axis; axis < end_axis; ++axis) {
    coordinates.push_back({shape[axis], dense_strides(shape)[axis]});
  }
  const Tensor zeros(planner.input_node(0).type);
  const Indices indices(planner, 0);
  const View output = planner.allocate(Layout::dense(node.type.rank()), node.type.bytes());
  planner.add_step(std::make_unique<OffsetsStep>(indices, std::move(coordinates),
                                                 node.op.evaluate({&zeros, 1}, node.type), output),
                   "offsets", output, {indices.view()});
}

}  // namespace

void plan_gather(Planner& planner, const Gather& op) {
  const TensorType& type = planner.node().type;
  const Indices indices(planner, 1);
  const bool keeps_axes = indices.view().shape.size() == 1;
  View data = planner.input(0);
  // Groups move whole, unless it is their members that are picked.
  if (data.blocking && (!keeps_axes || data.blocking.axis == op.axis)) {
    data = planner.rearranged(data, data.layout().unblocked());
  }
  const View output = keeps_axes ? planner.allocate(data.layout())
                                 : planner.allocate(Layout::dense(type.rank()), type.bytes());
  Shape listed = data.shape;
  listed[op.axis] = element_count(indices.view().shape);
  const View target = keeps_axes ? output : output.reshaped(listed).value();
  planner.add_step(std::make_unique<GatherStep>(indices, data.grouped(), target.grouped(), op.axis),
                   "gather", output, {data, indices.view()});
}

void plan_offsets(Planner& planner, const AxisOffsets& op) {
  plan_offsets(planner, op.shape, op.axis, op.axis + 1);
}

void plan_offsets(Planner& planner, const CoordinateOffsets& op) {
  plan_offsets(planner, op.shape, op.batch_axes, static_cast<int>(op.shape.size()));
}

}  // namespace ferrule::cpu
