#include "vision/labels.h"

#include <algorithm>

#include "base/error.h"
#include "vision/lines.h"

namespace ferrule {

Labels parse_labels(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  Labels labels(lines.begin(), lines.end());
  require(!std::ranges::all_of(labels, &std::string::empty), "has no labels");
  return labels;
}

std::optional<Labels> fit_labels(Labels labels, int64_t classes) {
  constexpr int64_t kImageNet = 1000;
  Labels named = labels;
  std::erase(named, "");
  if (std::ssize(named) == kImageNet && classes == kImageNet + 1) {
    named.insert(named.begin(), "background");
  } else if (std::ssize(named) == kImageNet + 1 && classes == kImageNet) {
    named.erase(named.begin());
  }
  if (std::ssize(named) == classes) return named;

  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (std::ssize(labels) == classes) return labels;
  return std::nullopt;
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
