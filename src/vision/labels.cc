#include "vision/labels.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/file.h"
#include "vision/lines.h"
#include "vision/metadata/yaml.h"

namespace ferrule {
namespace {

bool is_coco_count(int64_t count) {
  return count == kCocoClasses || count == kCocoLastId || count == kCocoLastId + 1;
}

/// Where one of COCO's classes is, in a list of `count`.
int64_t coco_place(int64_t index, int64_t count) {
  return count == kCocoClasses ? index : coco_ids()[index] - (count == kCocoLastId ? 1 : 0);
}

}  // namespace

Labels parse_labels(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  Labels labels(lines.begin(), lines.end());
  require(!std::ranges::all_of(labels, &std::string::empty), "has no labels");
  return labels;
}

Labels read_labels(const std::filesystem::path& path) {
  const Blob file = read_file(path, kMaxTextBytes);
  if (!is_yaml(path)) return parse_labels(file.text());
  return labels_in(member(parse_yaml(file.text()), "names"));
}

std::optional<Labels> fit_labels(Labels labels, int64_t classes) {
  Labels named = labels;
  std::erase(named, "");
  if (std::ssize(named) == kImageNetClasses && classes == kImageNetClasses + 1) {
    named.insert(named.begin(), "background");
  } else if (std::ssize(named) == kImageNetClasses + 1 && classes == kImageNetClasses) {
    named.erase(named.begin());
  }
  if (std::ssize(named) == classes) return named;

  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (std::ssize(labels) == classes) return labels;
  if (!is_coco(labels) || !is_coco_count(classes)) return std::nullopt;
  Labels renumbered(classes);
  for (int64_t i = 0; i < kCocoClasses; ++i) {
    renumbered[coco_place(i, classes)] = labels[coco_place(i, std::ssize(labels))];
  }
  return renumbered;
}

std::string label_of(const Labels& labels, int64_t id) {
  return id < std::ssize(labels) && !labels[id].empty() ? labels[id] : fmt::format("class {}", id);
}

bool is_background(const std::string& label) {
  const std::string name = lower_case(label);
  return name.find("background") != std::string::npos || name == "???" || name == "unlabeled";
}

bool is_coco(const Labels& labels) {
  const int64_t count = std::ssize(labels);
  return is_coco_count(count) &&
         lower_case(labels[coco_place(0, count)]) == coco_labels().front() &&
         lower_case(labels.back()) == coco_labels().back();
}

const std::vector<int64_t>& coco_ids() {
  static const std::vector<int64_t> kIds = [] {
    std::vector<int64_t> ids(kCocoLastId);
    std::iota(ids.begin(), ids.end(), 1);
    for (const int unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) std::erase(ids, unused);
    return ids;
  }();
  return kIds;
}

const Labels& coco_labels() {
  static const Labels kLabels = parse_labels(
      "person\nbicycle\ncar\nmotorcycle\nairplane\nbus\ntrain\ntruck\nboat\ntraffic light\n"
      "fire hydrant\nstop sign\nparking meter\nbench\nbird\ncat\ndog\nhorse\nsheep\ncow\n"
      "elephant\nbear\nzebra\ngiraffe\nbackpack\numbrella\nhandbag\ntie\nsuitcase\nfrisbee\n"
      "skis\nsnowboard\nsports ball\nkite\nbaseball bat\nbaseball glove\nskateboard\n"
      "surfboard\ntennis racket\nbottle\nwine glass\ncup\nfork\nknife\nspoon\nbowl\nbanana\n"
      "apple\nsandwich\norange\nbroccoli\ncarrot\nhot dog\npizza\ndonut\ncake\nchair\ncouch\n"
      "potted plant\nbed\ndining table\ntoilet\ntv\nlaptop\nmouse\nremote\nkeyboard\n"
      "cell phone\nmicrowave\noven\ntoaster\nsink\nrefrigerator\nbook\nclock\nvase\nscissors\n"
      "teddy bear\nhair drier\ntoothbrush\n");
  return kLabels;
}

}  // namespace ferrule
