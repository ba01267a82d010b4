#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "report/report.h"
#include "report/table.h"

namespace ferrule {
namespace {

constexpr std::string_view kIndent = "  ";

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string milliseconds(double ms) { return fmt::format("{:.{}f} ms", ms, ms < 1 ? 4 : 2); }

/// Its name, dtype, shape and quantization.
std::vector<std::string> cells_of(const NamedType& tensor) {
  const Quantization& quant = tensor.type.quant();
  std::string quantization;
  if (quant.per_channel()) {
    quantization = fmt::format("{} scales along axis {}", quant.scales.size(), quant.axis);
  } else if (tensor.type.element.quantized()) {
    quantization = fmt::format("scale {:g}, zero point {}", quant.scale(), quant.zero_point());
  }
  return {tensor.name, std::string(name_of(tensor.type.dtype())),
          declared_to_string(tensor.type.shape), quantization};
}

/// A table of facts that begins with what ran where.
TextTable overview(const RunConditions& conditions) {
  TextTable facts("<<");
  facts.add({"model", conditions.model});
  facts.add({"backend", fmt::format("{} ({}), {}", conditions.backend, conditions.isa,
                                    counted(conditions.threads, "thread"))});
  if (conditions.fast_math) facts.add({"fast math", "on"});
  if (conditions.fp16 != "off") facts.add({"fp16", conditions.fp16});
  if (conditions.plan_source != "model") facts.add({"plan", "from the " + conditions.plan_source});
  return facts;
}

TextTable overview(const RunConditions& conditions, const Placement& placement) {
  TextTable facts = overview(conditions);
  facts.add({"verdict", conditions.verdict});
  const auto count = [&](LayerState state) {
    return std::ranges::count(placement.layers, state, &LayerPlacement::state);
  };
  facts.add({"layers", fmt::format("{}: {} ran, {} fused, {} folded", placement.layers.size(),
                                   count(LayerState::kRan), count(LayerState::kFused),
                                   count(LayerState::kFolded))});
  return facts;
}

std::string render(const ImagesReport& report) {
  std::string text;
  for (const auto& [image, size, predictions] : report.results) {
    text += fmt::format("{} ({}x{})", printable(image), size.width, size.height);
    text += report.task == Task::kDetect ? ": " + counted(predictions.size(), "detection") + "\n"
                                         : "\n";
    TextTable table("><<");
    for (const Prediction& prediction : predictions) {
      const std::optional<BoundingBox>& box = prediction.box;
      table.add(
          {report.task == Task::kSegment ? percent(prediction.score)
                                         : fmt::format("{:.2f}", prediction.score),
           prediction.label,
           box ? fmt::format("({:.0f}, {:.0f}, {:.0f}, {:.0f})", box->x1, box->y1, box->x2, box->y2)
               : ""});
    }
    text += table.render(kIndent);
  }
  return text;
}

std::string render(const TensorsReport& report) {
  TextTable table("<<<<<<");
  for (const auto& [output, values] : report.outputs) {
    std::vector<std::string> cells = cells_of(output);
    cells.push_back(
        fmt::format("min {:g}, max {:g}, mean {:g}", values.min, values.max, values.mean));
    if (values.non_finite > 0) cells.push_back(fmt::format("{} not finite", values.non_finite));
    table.add(cells);
  }
  return table.render();
}

std::string render(const BenchReport& report) {
  const Latency& latency = report.latency;
  TextTable facts = overview(report.conditions, report.placement);
  facts.add({"load", milliseconds(report.load_ms)});
  facts.add({"first run", milliseconds(report.first_run_ms)});
  facts.add({"peak memory", fmt::format("{:.1f} MiB", report.peak_memory_mb)});
  facts.add({"latency", fmt::format("median {}, p90 {}, p99 {}, over {}",
                                    milliseconds(latency.median), milliseconds(latency.p90),
                                    milliseconds(latency.p99), counted(latency.runs, "run"))});
  return facts.render();
}

std::string render(const ProfileReport& report) {
  const Placement& placement = report.placement;
  const std::vector<Rate> rates = layer_rates(placement);
  TextTable table("><<<<<>>>><");
  TextTable reasons("><<");
  table.add({"#", "op", "backend", "state", "kernel", "layout", "ms", "share", "GMAC/s", "of peak",
             "name"});
  for (size_t i = 0; i < placement.layers.size(); ++i) {
    const LayerPlacement& row = placement.layers[i];
    const bool ran = row.state == LayerState::kRan;
    const auto [gmacs_per_s, share_of_peak] = rates[i];
    table.add({std::to_string(i), row.layer.op, row.backend, std::string(name_of(row.state)),
               row.fused_into ? fmt::format("into #{}", *row.fused_into) : row.kernel,
               ran ? row.layout : "", ran ? fmt::format("{:.3f}", row.ms) : "",
               ran ? percent(share_of(row.ms, placement.total_ms)) : "",
               gmacs_per_s > 0 ? fmt::format("{:.1f}", gmacs_per_s) : "",
               share_of_peak > 0 ? percent(share_of_peak) : "", row.layer.name});
    if (!row.reason.empty()) reasons.add({fmt::format("#{}", i), row.layer.op, row.reason});
  }
  TextTable facts = overview(report.conditions, placement);
  facts.add({"time", fmt::format("{} (medians of {}), {} of it in reference kernels",
                                 milliseconds(placement.total_ms), counted(report.runs, "run"),
                                 percent(share_of(placement.reference_ms, placement.total_ms)))});
  if (const Rate overall = overall_rate(placement); overall.share_of_peak > 0) {
    facts.add({"rate", fmt::format("{:.1f} GMAC/s, {} of the peak: {:.0f} in float, {:.0f} in int8",
                                   overall.gmacs_per_s, percent(overall.share_of_peak),
                                   placement.peak.floats, placement.peak.bytes)});
  }
  return table.render() + "\n" + facts.render() + reasons.render(kIndent);
}

// Each adds the headline figures to `facts`, and returns the tables that go above them.

std::string render(const ClassMetrics& metrics, const Accuracy& /*accuracy*/, TextTable& facts) {
  facts.add({"top-1", percent(metrics.top1)});
  facts.add({"top-5", percent(metrics.top5)});
  return "";
}

std::string render(const BoxMetrics& metrics, const Accuracy& accuracy, TextTable& facts) {
  TextTable table("<>>>>>");
  const auto add_header = [&](const char* kind) {
    table.add({kind, "objects", "mAP50-95", "mAP50", "recall", "recall50"});
  };
  const auto add_row = [&](std::string_view name, const BoxScores& scores) {
    if (scores.objects == 0) return;
    table.add({std::string(name), std::to_string(scores.objects), percent(scores.ap),
               percent(scores.ap50), percent(scores.recall), percent(scores.recall50)});
  };
  add_header("class");
  for (const auto& [id, scores] : metrics.by_class) add_row(accuracy.names.at(id), scores);
  table.add({""});
  add_header("size");
  for (size_t i = 0; i < kObjectSizes.size(); ++i) add_row(kObjectSizes[i], metrics.by_size[i]);
  add_row("all", metrics.all);
  facts.add({"mAP50-95", percent(metrics.all.ap)});
  facts.add({"mAP50", percent(metrics.all.ap50)});
  return table.render() + "\n";
}

std::string render(const MaskMetrics& metrics, const Accuracy& accuracy, TextTable& facts) {
  TextTable table("<>>");
  table.add({"class", "pixels", "IoU"});
  for (const auto& [id, scores] : metrics.by_class) {
    table.add({accuracy.names.at(id), std::to_string(scores.pixels), percent(scores.iou)});
  }
  facts.add({"mIoU", percent(metrics.mean_iou)});
  facts.add({"pixel accuracy", percent(metrics.pixel_accuracy)});
  return table.render() + "\n";
}

std::string render(const EvalReport& report) {
  const Accuracy& accuracy = report.accuracy;
  TextTable facts = overview(report.conditions);
  facts.add({"data", fmt::format("{} ({})", report.data, report.format)});
  facts.add(
      {"images",
       fmt::format("{} in {:.1f} s{}", accuracy.images, report.seconds,
                   report.skipped > 0 ? fmt::format(", and {} skipped", report.skipped) : "")});
  facts.add({"classes", "matched " + accuracy.matching});
  const std::string tables =
      std::visit([&](const auto& kind) { return render(kind, accuracy, facts); }, accuracy.metrics);
  return tables + facts.render();
}

std::string render(const CompileReport& report) {
  TextTable facts = overview(report.conditions);
  facts.add({"tuning", std::to_string(report.tuning)});
  facts.add({"bundle", fmt::format("{}, {:.1f} MiB, in {:.2f} s", report.bundle,
                                   static_cast<double>(report.bytes) / (1 << 20), report.seconds)});
  return facts.render();
}

std::string section(std::string_view title, const TextTable& table) {
  const std::string body = table.render(kIndent);
  return body.empty() ? "" : fmt::format("\n{}\n{}", title, body);
}

std::string section(std::string_view title, const std::vector<NamedType>& tensors, bool typed) {
  TextTable table("<<<<");
  for (const NamedType& tensor : tensors)
    table.add(typed ? cells_of(tensor) : std::vector{tensor.name});
  return section(title, table);
}

std::string render(const ModelReport& report) {
  TextTable facts("<<");
  facts.add({"model", report.model});
  facts.add({"format", report.format});
  facts.add({"layers", std::to_string(report.layers)});
  if (!report.signatures.empty()) {
    facts.add({"signatures", fmt::format("{}", fmt::join(report.signatures, ", "))});
  }
  if (const auto& recipe = report.recipe) {
    facts.add(
        {"recipe", fmt::format("{} (from {} metadata)", recipe->description, recipe->source)});
  }
  if (report.problem) {
    facts.add({"cannot run", *report.problem});
  } else if (report.macs) {
    facts.add({"MACs", fmt::format("{}", fmt::group_digits(*report.macs))});
  } else {
    facts.add({"shapes", "depend on the data"});
  }
  if (report.stateful) facts.add({"state", "carries over from run to run"});

  std::multimap<int64_t, std::string, std::greater<>> by_count;
  for (const auto& [op, count] : report.operators) by_count.emplace(count, op);
  TextTable operators("><");
  for (const auto& [count, op] : by_count) operators.add({std::to_string(count), op});

  constexpr size_t kLongestValue = 80;
  TextTable metadata("<<");
  for (const auto& [key, value] : report.metadata) {
    const std::string shown = fmt::format("{:.{}}", value, kLongestValue);
    metadata.add({key, shown == value ? shown : shown + "..."});
  }
  return facts.render() + section("Inputs", report.inputs, true) +
         section("Outputs", report.outputs, report.macs.has_value()) +
         section("Operators", operators) + section("Metadata", metadata);
}

}  // namespace

std::string to_text(const Report& report) {
  return std::visit([](const auto& kind) { return render(kind); }, report);
}

}  // namespace ferrule
