#include "vision/draw.h"

#include <fmt/core.h>
#include <stb_easy_font.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace ferrule {
namespace {

using Colour = std::array<uint8_t, Image::kChannels>;

constexpr Colour kInk{255, 255, 255};
/// All dark enough to carry kInk.
constexpr std::array<Colour, 10> kPalette{{{214, 30, 50},
                                           {20, 100, 220},
                                           {10, 135, 60},
                                           {190, 85, 0},
                                           {135, 50, 200},
                                           {0, 125, 140},
                                           {200, 30, 140},
                                           {110, 115, 0},
                                           {60, 60, 160},
                                           {125, 75, 45}}};

// In the font's dots.
constexpr int kMargin = 2;
constexpr int kCaptionHeight = 12;

/// What stb_easy_font writes, four to a stroke: the top left corner first, then clockwise.
struct FontVertex {
  float x;
  float y;
  float z;
  uint32_t colour;
};

/// Fills the part of a rectangle that is within the image.
void paint(Image& image, int64_t x1, int64_t y1, int64_t x2, int64_t y2, const Colour& colour) {
  for (int64_t y = std::max<int64_t>(y1, 0); y < std::min(y2, image.size().height); ++y) {
    for (int64_t x = std::max<int64_t>(x1, 0); x < std::min(x2, image.size().width); ++x) {
      std::ranges::copy(colour, image.pixel(x, y));
    }
  }
}

const Colour& colour_of(int64_t class_id) { return kPalette[class_id % kPalette.size()]; }

void tint(Image& image, const ClassMask& mask) {
  uint8_t* pixel = image.pixel(0, 0);
  for (const uint8_t id : mask.classes) {
    for (int c = 0; c < Image::kChannels && id != 0; ++c)
      pixel[c] = (pixel[c] + colour_of(id)[c]) / 2;
    pixel += Image::kChannels;
  }
}

void draw_outline(Image& image, const BoundingBox& box, int64_t dot, const Colour& colour) {
  const int64_t x1 = std::lround(box.x1);
  const int64_t y1 = std::lround(box.y1);
  const int64_t x2 = std::lround(box.x2);
  const int64_t y2 = std::lround(box.y2);
  paint(image, x1, y1, x2, y1 + dot, colour);
  paint(image, x1, y2 - dot, x2, y2, colour);
  paint(image, x1, y1, x1 + dot, y2, colour);
  paint(image, x2 - dot, y1, x2, y2, colour);
}

struct Caption {
  std::string text;
  Colour colour;
  int64_t x;
  int64_t y;
  int64_t width;
};

/// Places a caption above its box, within the image, and a few lines lower if others are in the
/// way.
Caption place_caption(const Image& image, const Prediction& prediction,
                      std::span<const Caption> placed, int64_t dot) {
  constexpr int kMaxMoves = 3;
  const int64_t line = kCaptionHeight * dot;
  Caption caption{fmt::format("{:.32} {:.2f}", prediction.label, prediction.score),
                  colour_of(prediction.class_id), 0, std::ssize(placed) * line};
  std::ranges::replace_if(
      caption.text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  caption.width = (stb_easy_font_width(caption.text.data()) + 2 * kMargin) * dot;
  if (!prediction.box) return caption;

  const int64_t rightmost = image.size().width - caption.width;
  caption.x = std::max<int64_t>(std::min<int64_t>(std::lround(prediction.box->x1), rightmost), 0);
  caption.y = std::max<int64_t>(std::lround(prediction.box->y1) - line, 0);
  for (int move = 0; move < kMaxMoves; ++move) {
    const auto blocker = std::ranges::find_if(placed, [&](const Caption& other) {
      return std::abs(other.y - caption.y) < line && other.x < caption.x + caption.width &&
             caption.x < other.x + other.width;
    });
    if (blocker == placed.end() || blocker->y + 2 * line > image.size().height) break;
    caption.y = blocker->y + line;
  }
  return caption;
}

void draw_caption(Image& image, const Caption& caption, int64_t dot) {
  auto [text, colour, x, y, width] = caption;  // A copy, since the font takes a mutable string.
  paint(image, x, y, x + width, y + kCaptionHeight * dot, colour);

  constexpr int kMaxStrokesPerGlyph = 16;
  std::vector<FontVertex> vertices(text.size() * kMaxStrokesPerGlyph * 4);
  const int strokes = stb_easy_font_print(kMargin, kMargin, text.data(), nullptr, vertices.data(),
                                          vertices.size() * sizeof(FontVertex));
  for (int i = 0; i < strokes; ++i) {
    const FontVertex& from = vertices[4 * i];
    const FontVertex& to = vertices[4 * i + 2];
    paint(image, x + from.x * dot, y + from.y * dot, x + to.x * dot, y + to.y * dot, kInk);
  }
}

}  // namespace

void draw_findings(Image& image, const Findings& findings) {
  if (findings.mask) tint(image, *findings.mask);
  const std::vector<Prediction>& predictions = findings.predictions;
  constexpr int64_t kPixelsPerDot = 500;
  const int64_t dot = 1 + std::max(image.size().width, image.size().height) / kPixelsPerDot;
  for (const Prediction& prediction : predictions) {
    if (prediction.box) draw_outline(image, *prediction.box, dot, colour_of(prediction.class_id));
  }
  // Captions go over all outlines, and the best go last, so that nothing covers them.
  std::vector<Caption> captions;
  captions.reserve(predictions.size());
  for (const Prediction& prediction : predictions) {
    captions.push_back(place_caption(image, prediction, captions, dot));
  }
  for (size_t i = captions.size(); i-- > 0;) draw_caption(image, captions[i], dot);
}

}  // namespace ferrule
