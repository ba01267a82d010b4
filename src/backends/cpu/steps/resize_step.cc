#include <array>
#include <utility>

#include "backends/cpu/steps/split.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/tile.h"

namespace ferrule::cpu {
namespace {

constexpr int64_t kTaskWords = 8 << 10;

/// A task takes a few rows of the output, counted through all planes.
class ResizeStep final : public Step {
 public:
  ResizeStep(const Kernels& kernels, const Resize& op, const View& input, const View& output,
             const Quantization& from, const Quantization& to)
      : kernel_(op.nearest()     ? kernels.resize_nearest
                : input.blocking ? kernels.resize_linear_i8
                                 : kernels.resize_linear_f32),
        scale_(from.scale() / to.scale()),
        bias_(static_cast<float>(-from.zero_point()) * scale_),
        zero_(static_cast<int16_t>(to.zero_point())),
        input_(input.grouped()),
        output_(output.grouped()),
        rows_(op.samples(op.y, input.shape[1])),
        lines_(element_count(output_.shape) / op.x.extent,
               element_count(output_.shape) / kTaskWords) {
    std::vector<Sample> columns = op.samples(op.x, input.shape[2]);
    columns.resize(round_up(op.x.extent, kernels.lanes), columns.back());
    if (!op.nearest()) stretched_bytes_ = std::ssize(columns) * input.blocking.size * kWord;
    for (const Sample& column : columns) {
      first_columns_.push_back(static_cast<int32_t>(column.first));
      second_columns_.push_back(static_cast<int32_t>(column.second));
      column_shares_.push_back(static_cast<float>(column.share));
    }
  }

  int64_t tasks() const override { return lines_.pieces(); }
  int64_t scratch_bytes() const override { return 2 * stretched_bytes_; }

  void run(int64_t task, const Workspace& workspace) const override {
    const int64_t height = output_.shape[1];
    const int64_t planes = output_.shape[3];
    ResizeArgs args{.stretched = {workspace.scratch, workspace.scratch + stretched_bytes_},
                    .columns = {first_columns_.data(), second_columns_.data()},
                    .column_shares = column_shares_.data(),
                    .input_width = input_.shape[2],
                    .width = output_.shape[2],
                    .scale = scale_,
                    .bias = bias_,
                    .zero = zero_};
    for (int64_t line = lines_.begin(task), end = lines_.begin(task + 1); line < end;) {
      const Tile plane{line / height / planes, line / height % planes};
      const std::byte* input = locate(input_, plane, workspace).rows.data;
      std::byte* output = locate(output_, plane, workspace).rows.data;
      std::array<int64_t, 2> held{-1, -1};  // The rows that are in `stretched`.
      for (int64_t y = line % height; y < height && line < end; ++y, ++line) {
        const std::array wanted{rows_[y].first, rows_[y].second};
        if (wanted[0] != held[0] && wanted[0] == held[1]) {
          std::swap(held[0], held[1]);
          std::swap(args.stretched[0], args.stretched[1]);
        }
        for (const size_t i : {0, 1}) {
          args.rows[i] = wanted[i] == held[i] ? nullptr : input + wanted[i] * input_.strides[1];
        }
        if (stretched_bytes_ > 0) held = wanted;
        args.row_share = static_cast<float>(rows_[y].share);
        args.output = output + y * output_.strides[1];
        kernel_(args);
      }
    }
  }

 private:
  Kernel<ResizeArgs> kernel_;
  float scale_;
  float bias_;
  int16_t zero_;
  View input_;
  View output_;
  std::vector<Sample> rows_;
  Split lines_;
  std::vector<int32_t> first_columns_;
  std::vector<int32_t> second_columns_;
  std::vector<float> column_shares_;
  int64_t stretched_bytes_ = 0;
};

}  // namespace

void plan_resize(Planner& planner, const Resize& op) {
  const View input = planner.input_planes(0);
  const View output = planner.allocate_planes();
  planner.add_step(
      std::make_unique<ResizeStep>(planner.kernels(), op, input, output,
                                   planner.input_node(0).type.quant(), planner.node().type.quant()),
      op.nearest() ? "resize_nearest" : "resize_linear", output, {input});
}

}  // namespace ferrule::cpu
