#include "plugins/partition.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ferrule::plugin {
namespace {

/// The report has times from the first runs at each of the first shapes, and later runs pay
/// nothing.
constexpr auto kReportedRuns = std::to_array({1, 4, 16});
constexpr int kReportedShapes = 8;

Tensor view_of(const TensorType& type, const void* data) {
  return Tensor::view(type, static_cast<std::byte*>(const_cast<void*>(data)));
}

}  // namespace

/// What one caller at a time needs. The first lane is the one that the report follows.
struct Partition::Lane {
  Lane(const Partition& partition, bool is_first)
      : session(partition.program_, partition.options_),
        shapes(partition.cut_.inputs.size()),
        addresses(shapes.size()),
        inputs(shapes.size()),
        outputs(partition.cut_.outputs.size()),
        in_place(outputs.size()),
        shapes_to_report(is_first ? kReportedShapes : 0) {}

  Session session;
  const Signature* signature = nullptr;
  bool busy = false;

  std::vector<Shape> shapes;
  std::vector<const void*> addresses;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Tensor> in_place;  ///< Those of `outputs` that the run writes itself.

  int shapes_to_report;
  bool reported = false;  ///< Whether the next run is.
  int runs = 0;           ///< Of those, at the present shapes.
};

class Partition::Lease {
 public:
  explicit Lease(Partition& partition) : mutex_(partition.mutex_) {
    const std::scoped_lock lock(mutex_);
    auto& lanes = partition.lanes_;
    const auto idle = std::ranges::find(lanes, false, &Lane::busy);
    lane_ = idle != lanes.end()
                ? idle->get()
                : lanes.emplace_back(std::make_unique<Lane>(partition, false)).get();
    lane_->busy = true;
  }
  ~Lease() {
    const std::scoped_lock lock(mutex_);
    lane_->busy = false;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  Lane& lane() const { return *lane_; }

 private:
  std::mutex& mutex_;
  Lane* lane_;
};

Partition::Partition(const HostGraph& graph, Cut cut, SessionOptions options)
    : cut_(std::move(cut)),
      options_(std::move(options)),
      program_(std::make_shared<Program>(graph.model_of(cut_))) {
  for (const int node : cut_.nodes) rows_.push_back(graph.nodes[node].row);
  // What goes from one partition straight to another is counted where it arrives.
  for (const int input : cut_.inputs) crossing_.push_back(graph.values[input].writer.has_value());
  for (const int output : cut_.outputs) {
    crossing_.push_back(std::ranges::any_of(graph.values[output].readers, [&](int node) {
      return !graph.nodes[node].refusal.empty();
    }));
  }
  lanes_.push_back(std::make_unique<Lane>(*this, true));
}

Partition::~Partition() = default;

void Partition::report_to(std::shared_ptr<Ledger> ledger, bool is_last) {
  ledger_ = std::move(ledger);
  is_last_ = is_last;
  record(*lanes_.front());
}

std::optional<std::vector<Shape>> Partition::prepare(std::span<const Shape> inputs) {
  const Lease lease(*this);
  Lane& lane = lease.lane();
  lane.shapes.assign(inputs.begin(), inputs.end());
  follow_shapes(lane);
  publish();
  if (lane.signature->data_dependent) return {};
  std::vector<Shape> shapes;
  shapes.reserve(cut_.outputs.size());
  for (const NamedType& output : lane.signature->outputs) shapes.push_back(output.type.shape);
  return shapes;
}

void Partition::run(HostTensors& host) {
  const Lease lease(*this);
  Lane& lane = lease.lane();
  for (size_t i = 0; i < lane.inputs.size(); ++i) lane.addresses[i] = host.input(i, lane.shapes[i]);
  follow_shapes(lane);
  const Signature& signature = *lane.signature;
  for (size_t i = 0; i < lane.inputs.size(); ++i) {
    lane.inputs[i] = view_of(signature.inputs[i].type, lane.addresses[i]);
  }
  std::ranges::fill(lane.in_place, Tensor{});
  for (size_t i = 0; !signature.data_dependent && i < lane.outputs.size(); ++i) {
    const TensorType& type = signature.outputs[i].type;
    const Tensor& output = lane.outputs[i] = view_of(type, host.output(i, type.shape));
    // An application may bind a model's next state to the memory of its last.
    const auto collides = [&](const Tensor& input) { return overlap(input, output); };
    if (std::ranges::none_of(lane.inputs, collides)) lane.in_place[i] = output;
  }

  if (lane.reported && lane.runs == 0) lane.session.set_timed(ledger_->wants_times());
  const Tensors results = lane.session.run(lane.inputs, lane.in_place);
  for (size_t i = 0; i < results.size(); ++i) {
    if (lane.in_place[i]) continue;
    void* const memory =
        signature.data_dependent ? host.output(i, results[i].shape()) : lane.outputs[i].data();
    std::ranges::copy(results[i].bytes(), static_cast<std::byte*>(memory));
  }

  if (lane.reported && std::ranges::count(kReportedRuns, ++lane.runs) > 0) {
    record(lane, results);
    lane.reported = ledger_->wants_times() && lane.runs < kReportedRuns.back();
    if (!lane.reported) lane.session.set_timed(false);
  }
  publish();
}

void Partition::follow_shapes(Lane& lane) {
  const auto shape_of = [](const NamedType& input) -> auto& { return input.type.shape; };
  if (lane.signature && std::ranges::equal(lane.signature->inputs, lane.shapes, {}, shape_of)) {
    return;
  }
  lane.signature = nullptr;
  lane.session.set_timed(false);
  lane.signature = &lane.session.prepare(lane.shapes);
  lane.runs = 0;
  lane.reported = lane.shapes_to_report > 0;
  if (!lane.reported) return;
  --lane.shapes_to_report;
  if (ledger_) record(lane);
}

void Partition::record(const Lane& lane, Tensors results) const {
  PartitionRecord record{rows_, conditions_of(lane.session, ""), lane.session.origin().note,
                         lane.runs};
  if (lane.signature && (!lane.signature->data_dependent || !results.empty())) {
    Placement& placement = record.placement.emplace(lane.session.placement());
    auto crossing = crossing_.begin();
    const auto count = [&](const TensorType& type) {
      if (*crossing++) placement.boundary_bytes += type.bytes();
    };
    for (const NamedType& input : lane.signature->inputs) count(input.type);
    for (size_t i = 0; i < cut_.outputs.size(); ++i) {
      count(results.empty() ? lane.signature->outputs[i].type : results[i].type());
    }
  }
  ledger_->enter_partition(std::move(record));
}

void Partition::publish() const {
  if (!is_last_) return;
  ledger_->announce();
  ledger_->save();
}

}  // namespace ferrule::plugin
