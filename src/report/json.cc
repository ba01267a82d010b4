#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "report/report.h"

namespace ferrule {
namespace {

using Json = nlohmann::ordered_json;

/// Six decimals, since a float widened to a double prints with nine digits of noise.
double rounded(double value) { return std::round(value * 1e6) / 1e6; }

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const RunConditions& conditions) {
  return {{"model", conditions.model},     {"backend", conditions.backend},
          {"isa", conditions.isa},         {"threads", conditions.threads},
          {"verdict", conditions.verdict}, {"fast_math", conditions.fast_math},
          {"fp16", conditions.fp16},       {"plan_source", conditions.plan_source}};
}

Json json_of(const Placement& placement) {
  Json json{{"layers", {{"total", placement.layers.size()}}}};
  for (const Device device : {Device::kCpu, Device::kGpu, Device::kNpu}) {
    const DeviceShare share = share_on(device, placement);
    json["layers"][name_of(device)] = share.layers;
    json["mac_share"][name_of(device)] = share.macs;
    json["time_share"][name_of(device)] = share.time;
  }
  json["partitions"] = placement.partitions;
  json["boundary_bytes"] = placement.boundary_bytes;
  return json;
}

Json json_of(const NamedType& tensor) {
  const Quantization& quant = tensor.type.quant();
  const Json quantization{
      {"scales", quant.scales}, {"zero_points", quant.zero_points}, {"axis", quant.axis}};
  return {{"name", tensor.name},
          {"dtype", name_of(tensor.type.dtype())},
          {"shape", tensor.type.shape},
          {"quantization", tensor.type.element.quantized() ? quantization : Json()}};
}

Json json_of(const OutputSummary& summary) {
  Json json = json_of(summary.output);
  json["min"] = summary.values.min;
  json["max"] = summary.values.max;
  json["mean"] = summary.values.mean;
  json["non_finite"] = summary.values.non_finite;
  return json;
}

Json json_of(const Prediction& prediction, Task task) {
  Json json{{"class", prediction.class_id},
            {"label", prediction.label},
            {task == Task::kSegment ? "share" : "score", rounded(prediction.score)}};
  if (const auto& box = prediction.box) {
    json["box"] = {rounded(box->x1), rounded(box->y1), rounded(box->x2), rounded(box->y2)};
  }
  return json;
}

template <class T>
Json json_of(const std::vector<T>& items) {
  Json json = Json::array();
  for (const T& item : items) json.push_back(json_of(item));
  return json;
}

Json json_of(const ImagesReport& report) {
  Json json = json_of(report.conditions);
  Json& results = json["results"] = Json::array();
  for (const ImageResult& result : report.results) {
    Json& entry = results.emplace_back(Json{
        {"image", result.image}, {"width", result.size.width}, {"height", result.size.height}});
    Json& list = entry[report.task == Task::kDetect ? "detections" : "classes"] = Json::array();
    for (const Prediction& prediction : result.predictions) {
      list.push_back(json_of(prediction, report.task));
    }
  }
  return json;
}

Json json_of(const TensorsReport& report) {
  Json json = json_of(report.conditions);
  json["outputs"] = json_of(report.outputs);
  return json;
}

Json json_of(const BenchReport& report) {
  const Latency& latency = report.latency;
  Json json = json_of(report.conditions);
  json["latency_ms"] = {
      {"median", latency.median}, {"p90", latency.p90}, {"p99", latency.p99}, {"min", latency.min}};
  json["runs"] = latency.runs;
  json["load_ms"] = report.load_ms;
  json["first_run_ms"] = report.first_run_ms;
  json["peak_memory_mb"] = report.peak_memory_mb;
  json["placement"] = json_of(report.placement);
  return json;
}

Json json_of(const ProfileReport& report) {
  const Placement& placement = report.placement;
  Json json = json_of(report.conditions);
  json["total_ms"] = placement.total_ms;
  json["runs"] = report.runs;
  json["reference_time_share"] = share_of(placement.reference_ms, placement.total_ms);
  json["peak_gmacs_per_s"] = {{"float", placement.peak.floats}, {"int8", placement.peak.bytes}};
  const Rate overall = overall_rate(placement);
  json["gmacs_per_s"] = overall.gmacs_per_s;
  json["peak_share"] = overall.share_of_peak;
  json["placement"] = json_of(placement);
  Json& layers = json["layers"] = Json::array();
  const std::vector<Rate> rates = layer_rates(placement);
  for (size_t i = 0; i < placement.layers.size(); ++i) {
    const LayerPlacement& row = placement.layers[i];
    layers.push_back({{"index", i},
                      {"name", row.layer.name},
                      {"op", row.layer.op},
                      {"backend", row.backend},
                      {"device", name_of(row.device)},
                      {"state", name_of(row.state)},
                      {"evidence", name_of(row.evidence)},
                      {"reason", row.reason},
                      {"kernel", row.kernel},
                      {"layout", row.layout},
                      {"fused_into", or_null(row.fused_into)},
                      {"macs", row.layer.macs},
                      {"ms", row.ms},
                      {"gmacs_per_s", rates[i].gmacs_per_s},
                      {"peak_share", rates[i].share_of_peak}});
  }
  return json;
}

Json json_of(const ClassMetrics& metrics, const Accuracy& /*accuracy*/) {
  return {{"top1", 100 * metrics.top1}, {"top5", 100 * metrics.top5}};
}

Json json_of(const BoxScores& scores) {
  const auto percent = [&](double share) {
    return scores.objects > 0 ? Json(100 * share) : Json();
  };
  return {{"objects", scores.objects},        {"map50_95", percent(scores.ap)},
          {"map50", percent(scores.ap50)},    {"map75", percent(scores.ap75)},
          {"recall", percent(scores.recall)}, {"recall50", percent(scores.recall50)}};
}

Json json_of(const PixelScores& scores) {
  return {{"pixels", scores.pixels}, {"iou", 100 * scores.iou}};
}

template <class Scores>
Json json_of(const std::map<int64_t, Scores>& classes, const Accuracy& accuracy) {
  Json json = Json::array();
  for (const auto& [id, scores] : classes) {
    json.emplace_back(Json{{"class", id}, {"label", accuracy.names.at(id)}})
        .update(json_of(scores));
  }
  return json;
}

Json json_of(const BoxMetrics& metrics, const Accuracy& accuracy) {
  Json json = json_of(metrics.all);
  for (size_t i = 0; i < kObjectSizes.size(); ++i) {
    json["sizes"][kObjectSizes[i]] = json_of(metrics.by_size[i]);
  }
  json["classes"] = json_of(metrics.by_class, accuracy);
  return json;
}

Json json_of(const MaskMetrics& metrics, const Accuracy& accuracy) {
  return {{"miou", 100 * metrics.mean_iou},
          {"pixel_accuracy", 100 * metrics.pixel_accuracy},
          {"classes", json_of(metrics.by_class, accuracy)}};
}

Json json_of(const EvalReport& report) {
  const Accuracy& accuracy = report.accuracy;
  Json json = json_of(report.conditions);
  json["data"] = report.data;
  json["format"] = report.format;
  json["images"] = accuracy.images;
  json["skipped"] = report.skipped;
  json["seconds"] = report.seconds;
  json["matching"] = accuracy.matching;
  json.update(
      std::visit([&](const auto& kind) { return json_of(kind, accuracy); }, accuracy.metrics));
  return json;
}

Json json_of(const CompileReport& report) {
  Json json = json_of(report.conditions);
  json["bundle"] = report.bundle;
  json["bytes"] = report.bytes;
  json["tuning"] = report.tuning;
  json["seconds"] = report.seconds;
  return json;
}

Json json_of(const RecipeSummary& recipe) {
  Json json{{"source", recipe.source}, {"decoder", recipe.decoder}, {"resize", recipe.resize}};
  if (const auto& normalization = recipe.normalization) {
    json["scale"] = normalization->scale;
    json["mean"] = normalization->mean;
    json["std"] = normalization->deviation;
  }
  json["labels"] = recipe.labels;
  return json;
}

Json json_of(const ModelReport& report) {
  Json outputs = Json::array();
  for (const NamedType& output : report.outputs) {
    outputs.push_back(report.macs ? json_of(output) : Json{{"name", output.name}});
  }
  return {{"model", report.model},
          {"format", report.format},
          {"runnable", !report.problem},
          {"problem", or_null(report.problem)},
          {"inputs", json_of(report.inputs)},
          {"outputs", outputs},
          {"layers", report.layers},
          {"operators", report.operators},
          {"macs", or_null(report.macs)},
          {"stateful", report.stateful},
          {"signatures", report.signatures},
          {"recipe", report.recipe ? json_of(*report.recipe) : Json()},
          {"metadata", report.metadata}};
}

std::string text_of(const Json& json) {
  // Escaping all but ASCII keeps the C1 controls in a name away from the terminal.
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_json(const Report& report) {
  return text_of(std::visit([](const auto& kind) { return json_of(kind); }, report));
}

std::string to_json(const PluginReport& report) {
  const auto left = std::ranges::count(report.profile.placement.layers, PluginReport::kHostBackend,
                                       &LayerPlacement::backend);
  Json json{{"version", PluginReport::kVersion}, {"host", report.host}, {"host_layers", left}};
  json.update(json_of(report.profile));
  return text_of(json);
}

}  // namespace ferrule
