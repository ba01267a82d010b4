#include <algorithm>
#include <atomic>
#include <future>

#include "base/arithmetic.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/destinations.h"
#include "cli/files.h"
#include "cli/progress.h"
#include "cli/workload.h"
#include "runtime/thread_pool.h"
#include "vision/eval/evaluator.h"

namespace ferrule::cli {
namespace {

/// Each has an arena of its own.
constexpr int kMaxLanes = 8;

/// Shares the samples among threads that each take theirs from file to score. Unlike threads that
/// share every layer, they never wait for each other, or for an image to be decoded.
class Pass {
 public:
  Pass(const Dataset& dataset, const Decoder& decoder, Evaluator& evaluator)
      : samples_(dataset.samples), decoder_(decoder), evaluator_(evaluator) {}

  void run(Workload& first, int lanes) {
    std::vector<std::future<void>> others;
    for (int lane = 1; lane < lanes; ++lane) {
      others.push_back(
          std::async(std::launch::async, [this, twin = first.twin()] { work(*twin); }));
    }
    work(first);
    for (std::future<void>& other : others) other.get();
  }

 private:
  void work(Workload& workload) try {
    for (size_t i = next_++; i < samples_.size(); i = next_++) {
      // A bad file is skipped, while an error of the model's ends the pass.
      std::optional<Image> image;
      if (skipping([&] { image = read_image(samples_[i].image); })) {
        Findings findings = workload.examine(*image, decoder_);
        skipping([&] { evaluator_.add(i, std::move(findings)); });
      }
      progress_.advance();
    }
  } catch (...) {
    next_ = samples_.size();
    throw;
  }

  /// Whether `body` succeeds. If not, the user is told.
  template <class Body>
  bool skipping(Body body) {
    try {
      body();
      return true;
    } catch (const Error& error) {
      progress_.complain(error.what());
      return false;
    }
  }

  const std::vector<LabelledImage>& samples_;
  const Decoder& decoder_;
  Evaluator& evaluator_;
  Progress progress_{std::ssize(samples_)};
  std::atomic<size_t> next_ = 0;
};

void prepare_detections_file(const Arguments& arguments, const Workload& workload,
                             const Dataset& dataset) {
  require(dataset.task == Task::kDetect, "{}: --detections needs a detector", arguments.model);
  std::vector<std::string> sources = workload.source_files();
  sources.insert(sources.end(), dataset.files.begin(), dataset.files.end());
  for (const LabelledImage& sample : dataset.samples) sources.push_back(sample.image);
  check_destinations(arguments, {{{*arguments.detections, is_our_coco_results}}}, sources);
  check_writable(*arguments.detections);
}

}  // namespace

ExitCode eval(const Arguments& arguments) {
  const int threads = arguments.session.threads > 0 ? arguments.session.threads : available_cores();
  const int threads_a_lane = ceil_div(threads, kMaxLanes);
  Arguments settings = arguments;
  settings.session.threads = threads_a_lane;
  settings.conf = arguments.conf.value_or(kEvalMinScore);
  settings.iou = arguments.iou.value_or(kEvalMaxIou);
  settings.max_detections = arguments.max_detections.value_or(kEvalMaxDetections);
  Workload workload(settings, Workload::Missing::kError);
  const Decoder decoder = workload.make_decoder();

  const Dataset dataset = read_dataset(decoder.task(), *arguments.data, arguments.annotations);
  Evaluator evaluator =
      blaming(*arguments.data, [&] { return Evaluator(dataset, decoder.labels()); });
  if (arguments.detections) prepare_detections_file(arguments, workload, dataset);
  for (const std::string& note : dataset.notes) print_note(note);
  workload.note_slow_layers();

  const int64_t samples = std::ssize(dataset.samples);
  const int lanes = std::min<int64_t>(threads / threads_a_lane, samples);
  const Stopwatch stopwatch;
  Pass(dataset, decoder, evaluator).run(workload, lanes);

  EvalReport report{workload.conditions(), *arguments.data, std::string(dataset.format),
                    evaluator.accuracy()};
  require(report.accuracy.images > 0, "{}: none of the images could be scored", *arguments.data);
  const std::string& matching = report.accuracy.matching;
  if (matching != kByName && matching != kByNumber) print_note("matching classes " + matching);
  report.conditions.threads = lanes * threads_a_lane;
  report.skipped = samples - report.accuracy.images;
  report.seconds = stopwatch.ms() / 1000;
  if (const auto& path = arguments.detections) {
    const std::string results = evaluator.coco_results();
    blaming(*path, [&] { write_file(*path, std::as_bytes(std::span(results))); });
  }
  print_report(arguments, report);
  return report.skipped == 0 ? ExitCode::kSuccess : ExitCode::kFailure;
}

}  // namespace ferrule::cli
