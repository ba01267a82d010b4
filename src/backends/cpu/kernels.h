#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/elementwise.h"

// The contract between the steps, which are compiled once, and the kernels, which are compiled for
// each instruction set. Only plain data crosses it. Strides and offsets count bytes.
//
// Images are planes of 32-bit words, one word a pixel: a float of one channel, or the bytes of four
// channels. Pixels fill the vector lanes and weights are broadcast, so the same loops serve both.
// Kernels touch no byte outside the elements that they are given, except in scratch memory, which
// must have kScratchSlack bytes to spare, and where WindowArgs says so.

namespace ferrule::cpu {

/// The activations that the dot-product instructions take: x86 multiplies unsigned by signed bytes.
#if defined(__x86_64__)
using Byte = uint8_t;
inline constexpr DType kByteType = DType::kU8;
#else
using Byte = int8_t;
inline constexpr DType kByteType = DType::kI8;
#endif

inline constexpr int64_t kWord = 4;
/// The bound on an integer sum and on its bias, so that together they fit 32 bits.
inline constexpr int64_t kMaxSum = (int64_t{1} << 30) - 1;
inline constexpr int64_t kScratchSlack = 128;
/// Floats count this far exactly, and it leaves a byte of a word free.
inline constexpr int64_t kMaxRanked = int64_t{1} << 24;
/// Output rows that a window kernel does best in multiples of.
inline constexpr int kWindowRows = 7;
/// The most words of a row that a window kernel reads for one tap of one vector.
inline constexpr int64_t kWindowSpan = 34;
/// Bytes on either side of an image that window kernels may read.
inline constexpr int64_t kMargin = 192;

struct Rows {
  std::byte* data = nullptr;
  int64_t stride = 0;
};

/// Samples one axis of an image: position i is index `first + i * step`, or padding outside it.
struct Sampler {
  int64_t extent = 0;
  int64_t first = 0;
  int64_t step = 1;
};

/// Copies a grid of samples from each plane into scratch memory, with the padding filled in. The
/// grid has `width` columns, and the words `begin` to `end` of it, row after row, are wanted.
struct PackArgs {
  Rows source;  ///< Planes.
  int64_t source_row = 0;
  Rows target;  ///< Planes.
  int64_t planes = 0;
  Sampler y;
  Sampler x;
  int64_t width = 0;
  int64_t begin = 0;
  int64_t end = 0;
  uint32_t padding = 0;
};

/// Turns a sum into an output, by output channel: `sum + bias` for floats, and for bytes
/// `round((sum + initial) * scale + bias) + zero`; then clamps. Integer outputs are just
/// `sum + initial`. Arrays are padded to whole panels.
struct Finish {
  const float* bias = nullptr;
  const float* scale = nullptr;
  const int32_t* initial = nullptr;
  float low = 0;
  float high = 0;
  /// Whether `low` and `high` are finite. Each bound takes as long as one more product.
  bool raises = false;
  bool lowers = false;
  /// For bytes, in place of those: each repeated to fill a word, `zero` as int16.
  int32_t zeros = 0;
  int32_t lows = 0;
  int32_t highs = 0;
};

/// The four weights that one dot-product step multiplies exactly, whatever the activations.
enum class WeightLimit : uint8_t {
  kNone,
  kNoMinimum,  ///< Pairs of signed products meet in 16 bits, so -128 is out.
  kSafePairs,  ///< `vpmaddubsw` saturates unless a pair differs in sign or totals at most 128.
};

/// How the weights of a GEMM's panel follow each other.
enum class WordOrder : uint8_t {
  kSteps,  ///< Words [k][output].
  kPairs,  ///< Words [k / 2][output][k % 2], and then those of an odd last step.
  /// Words [k][output], which each panel may take in an order of its own. The first few are matched
  /// in twos: in the same pair of both, the weights of one sign total at most 128.
  kMatched,
  kHalves,  ///< Floats as float16 [k][output].
};

/// The three ways to make pairs of a word's channels. A matched panel may use them all, if it is
/// given a copy of the input in each.
inline constexpr int64_t kPairings = 3;
inline constexpr uint8_t kPairedChannels[kPairings][kWord] = {
    {0, 1, 2, 3}, {0, 2, 1, 3}, {0, 3, 1, 2}};

/// What is left of four weights that did not fit into their word; see WeightLimit.
struct Correction {
  int32_t depth_index;
  int32_t weights;
};

/// Panels of output channels over a run of pixels: output o of pixel p sums, over k, weight word
/// [panel][k][o] times the word `offsets[k]` past that pixel's place in the input. A GEMM reads its
/// input in whole vectors. The words lie in the kernel's WordOrder.
struct GemmArgs {
  const std::byte* input = nullptr;
  /// Pixels adjoin in the input, except for a gap after the first `row_left` of them and after
  /// every `row_pixels` from then on. If there is a gap, both are whole vectors.
  int64_t row_left = 0;
  int64_t row_pixels = 0;
  int64_t row_gap = 0;
  const int64_t* offsets = nullptr;
  int64_t depth = 0;
  const std::byte* weights = nullptr;
  /// Null, or for WordOrder::kMatched, 1 + `depth` numbers for each panel: how many of its words
  /// are matched, and then for each word the index that stands for k in `offsets`.
  const uint16_t* steps = nullptr;
  /// Null, or the corrections of output o are those from `bounds[o]` up to `bounds[o + 1]`.
  const Correction* corrections = nullptr;
  const int32_t* correction_bounds = nullptr;
  Finish finish;
  Rows output;  ///< Planes.
  int64_t planes = 0;
  int64_t pixels = 0;
  /// Null, or planes like the output's that will be read next, to be fetched behind the arithmetic.
  Rows upcoming;
  bool adds_upcoming = false;  ///< To floats, between the bias and the clamp.
  /// Other cores may hold the output's lines, so those of the next run are claimed meanwhile.
  bool shared = false;
};

/// Winograd's algorithm multiplies at six points along each axis, of which the last is infinity.
inline constexpr int kPoints = 6;
inline constexpr int kInfinity = kPoints - 1;
/// It writes four pixels at once.
inline constexpr int64_t kLeastWinogradWidth = 4;
/// It takes the input's channels in chunks, each of which is this many bytes of operands a pixel.
inline constexpr int64_t kChunkBytes = 64;
inline constexpr int64_t kBandRowBytes = 34 * kChunkBytes;
inline constexpr int64_t kWinogradInputScratch = kPoints * (2 * kBandRowBytes + kScratchSlack);

/// The most tiles that are multiplied in one call, so that their products stay in the first-level
/// cache.
inline constexpr int64_t kTilesTogether = 48;

/// A square filter, along either axis. Its stride splits it into phases, each a filter of stride 1
/// over every stride-th pixel. The first `full_phases` have `taps`. Any other has one fewer, and so
/// no weight at infinity.
struct WinogradForm {
  int64_t stride = 1;
  int64_t full_phases = 1;
  int64_t taps = 3;

  /// Of a tile of outputs.
  [[gnu::always_inline]] int64_t side() const { return kPoints + 1 - taps; }
  [[gnu::always_inline]] int64_t phases_at(int64_t point) const {
    return point == kInfinity ? full_phases : stride;
  }
};

/// The transformed input, [row of points][point][tile][depth]. The depth runs over [chunk][phase of
/// the rows][phase of the columns][word of the chunk]; a word is a float, or two int16.
struct Operands {
  std::byte* data = nullptr;
  int64_t point_stride = 0;
  int64_t tile_stride = 0;
};

/// Transforms a row of `tiles`, the first of which starts at `top` and `left`, maybe in the
/// padding.
struct WinogradInputArgs {
  WinogradForm form;
  Rows image;  ///< Planes.
  int64_t image_row = 0;
  int64_t planes = 0;
  int64_t height = 0;
  int64_t width = 0;
  uint32_t padding = 0;
  int64_t top = 0;
  int64_t left = 0;
  int64_t tiles = 0;
  Operands operands;
  std::byte* scratch = nullptr;  ///< Of kWinogradInputScratch bytes.
};

/// Transforms a panel's taps, [depth][vector of output channels][tap of the phase], for one `row`
/// of points, each of which is [depth][output channel]. A lane of taps is a float, or two int8.
struct WinogradWeightArgs {
  WinogradForm form;
  const std::byte* stored = nullptr;
  uintptr_t upcoming = 0;  ///< The address of a sixth as many bytes, to be fetched meanwhile.
  int64_t words = 0;       ///< Of one phase.
  int64_t row = 0;
  Rows points;
};

/// Multiplies one row of points of a panel, and transforms along it into sums [column][channel].
struct WinogradProductArgs {
  WinogradForm form;
  const std::byte* weights = nullptr;
  int64_t weight_stride = 0;  ///< From point to point.
  Operands operands;
  int64_t phase_depth = 0;  ///< For each phase of the columns.
  int64_t tiles = 0;
  Rows scratch;  ///< For each point, a panel's words a tile.
  std::byte* sums = nullptr;
};

/// Transforms the six rows of sums of a row of tiles into a panel's pixels.
struct WinogradOutputArgs {
  WinogradForm form;
  Rows sums;
  Finish finish;
  Rows output;  ///< Planes.
  int64_t output_row = 0;
  int64_t planes = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// Turns the sums of digits into floats: the total of `factors[t]` times term t, which is exact,
/// plus `whole_bias`, is finished as `total * scale + bias`. Terms are read in whole vectors.
struct JoinArgs {
  Rows sums;  ///< The planes of the first term.
  int64_t term_stride = 0;
  const double* factors = nullptr;
  int64_t terms = 0;
  const double* whole_bias = nullptr;
  const double* scale = nullptr;
  const double* bias = nullptr;
  float low = 0;
  float high = 0;
  Rows output;  ///< Planes.
  int64_t planes = 0;
  int64_t pixels = 0;
};

/// The weights of three neighbouring pixels, from the tap at `row` and `column` on, for the four
/// channels of a plane. The middle pixel has two, which add up: that keeps most pairs safe.
struct TapGroup {
  int8_t weights[16];  ///< [channel][first, middle, middle, last].
  int32_t row;
  int32_t column;
};

/// Tap t of output i reads index `first + i * stride + t * dilation`, or padding outside `extent`.
struct WindowAxis {
  int64_t extent = 0;
  int64_t first = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
};

/// Slides a window over planes, each on its own. It reads up to kMargin bytes before and after each
/// row, and masks them out.
struct WindowArgs {
  Rows input;  ///< Planes.
  int64_t input_row = 0;
  WindowAxis y;
  WindowAxis x;
  /// Two rows with margins: one of all ones between zeros, and one of padding throughout.
  const std::byte* inside = nullptr;
  const std::byte* padding_row = nullptr;
  const float* weights = nullptr;  ///< [plane][tap row][tap column], for floats.
  /// For bytes, instead: the groups of plane p are those from `bounds[p]` up to `bounds[p + 1]`,
  /// and start with the leftmost of each row. The stride along a row is at most 2.
  const TapGroup* groups = nullptr;
  const int32_t* group_bounds = nullptr;
  Finish finish;
  Rows output;  ///< Planes, whose rows adjoin.
  /// Other cores may hold the output's lines, so those of the next plane are claimed meanwhile.
  bool shared = false;
  int64_t planes = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// An operand whose rows are contiguous, or, with `repeat` set, repeat that many first bytes.
struct Operand {
  Rows rows;
  int64_t repeat = 0;
};

/// With a and b less their zero points, a quantized result is `zero` plus the rounded
/// `a * a_scale + b * b_scale`, or `a * b * product`.
struct StageConstants {
  float alpha = 0;
  float beta = 0;
  float a_zero = 0;
  float b_zero = 0;
  float product = 0;
  float a_scale = 0;
  float b_scale = 0;
  int32_t zero = 0;
  /// For the kernels that take any integers.
  DType a_type{};
  DType b_type{};
  DType result_type{};
  BinaryKind kind{};
  uint8_t table[256] = {};
};

/// One pointwise operator over `rows` of `count` elements. It may work in place.
struct StageArgs {
  Operand a;
  Operand b;
  Rows output;
  int64_t rows = 0;
  int64_t count = 0;
  const StageConstants* constants = nullptr;
};

/// One run of `condition ? a : b`, for elements of `size` bytes. Each operand has one row.
struct SelectArgs {
  Operand a;
  Operand b;
  Operand condition;
  std::byte* output = nullptr;
  int64_t count = 0;
  int64_t size = 0;
};

/// A count, with the strides of an input and an output.
struct Extent {
  int64_t count = 1;
  int64_t input = 0;
  int64_t output = 0;
};

/// Copies rows x columns items of `size` bytes.
struct CopyArgs {
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  Extent rows;
  Extent columns;
  int64_t size = 0;
  /// The output is a plane with unused channels, whose bytes may be given any value.
  bool spare_channels = false;
};

/// Works on floats `along` one axis, for each index `across` another. One of them is contiguous.
struct AxisArgs {
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  Extent along;
  Extent across;
  float scale = 1;  ///< Of the input for a softmax, and of the output for a reduction.
  float epsilon = 0;
  int64_t channels = 0;  ///< Instead of floats, planes of bytes with this many channels.
};

/// One output row of words: the input row at `columns`, or a blend of two rows and two columns.
/// Column arrays never decrease, and are padded to whole vectors with their last value.
struct ResizeArgs {
  const std::byte* rows[2] = {};
  /// A blend keeps each row in scratch memory, blended across, as a float for each channel of whole
  /// vectors of pixels. Where `rows[i]` is null, that is there from an earlier call.
  std::byte* stretched[2] = {};
  float row_share = 0;
  const int32_t* columns[2] = {};
  const float* column_shares = nullptr;
  int64_t input_width = 0;
  std::byte* output = nullptr;
  int64_t width = 0;
  /// A blend of bytes becomes `round(blend * scale + bias) + zero`.
  float scale = 1;
  float bias = 0;
  int16_t zero = 0;
};

template <class Args>
using Kernel = void (*)(const Args&);

struct GemmKernel {
  Kernel<GemmArgs> run;
  int64_t panel;    ///< Output channels; a multiple of 4.
  int64_t tile;     ///< Pixels that it does best in multiples of.
  double cost = 1;  ///< The time of one vector of products, if that of floats is 1.
  WordOrder order = WordOrder::kSteps;
  bool can_add = false;  ///< See GemmArgs::adds_upcoming.
};

/// A convolution in four passes over tiles, with channels in the lanes.
struct WinogradKernels {
  Kernel<WinogradInputArgs> input;
  Kernel<WinogradWeightArgs> weights;
  Kernel<WinogradProductArgs> products;
  Kernel<WinogradOutputArgs> output;
  int64_t panel;      ///< Output channels.
  int64_t tile_rows;  ///< Tiles that it does best in multiples of.
  double cost;        ///< As for a GEMM.
};

/// Everything that one instruction set offers.
struct Kernels {
  const char* isa;
  int64_t lanes;  ///< Words in a vector.
  WeightLimit weight_limit;

  Kernel<PackArgs> pack;
  /// Copies `columns.count` words of each row to rows of whole vectors, which it fills with zeros.
  Kernel<CopyArgs> pack_runs;
  /// Likewise, but each row becomes kPairings rows.
  Kernel<CopyArgs> pack_pairings;
  GemmKernel gemm_f32;
  /// The same, multiplying in float16, for CompileOptions::fp16. Most CPUs have none to `run`.
  GemmKernel gemm_f16;
  GemmKernel gemm_i8;
  /// For too few pixels to fill a vector: these put the output channels of one panel in the lanes.
  GemmKernel gemv_f32;
  GemmKernel gemv_i8;
  /// These two multiply bytes too, but give each channel's 32-bit sums a plane.
  GemmKernel gemm_i32;
  GemmKernel gemv_i32;
  WinogradKernels winograd_f32;
  WinogradKernels winograd_i8;  ///< Exact for sums below 2^25.
  Kernel<JoinArgs> join_digits;
  Kernel<WindowArgs> depthwise_f32;
  Kernel<WindowArgs> depthwise_i8;
  Kernel<WindowArgs> max_pool_f32;
  Kernel<WindowArgs> max_pool_i8;
  Kernel<ResizeArgs> resize_nearest;
  Kernel<ResizeArgs> resize_linear_f32;
  Kernel<ResizeArgs> resize_linear_i8;
  Kernel<AxisArgs> softmax;
  Kernel<AxisArgs> reduce_sum;
  Kernel<AxisArgs> reduce_max;
  Kernel<AxisArgs> reduce_min;
  Kernel<AxisArgs> normalize;
  Kernel<AxisArgs> normalize_rms;
  /// The int32 index of the first best element, of at most kMaxRanked.
  Kernel<AxisArgs> arg_max;
  Kernel<AxisArgs> arg_min;
  Kernel<CopyArgs> copy;
  Kernel<SelectArgs> select;

  Kernel<StageArgs> (*unary_f32)(UnaryKind);
  Kernel<StageArgs> (*binary_f32)(BinaryKind);  ///< Comparisons give 0 or 1.
  /// Within 1%, for CompileOptions::fast_math.
  Kernel<StageArgs> fast_sigmoid;
  Kernel<StageArgs> fast_silu;
  Kernel<StageArgs> sum_i8;
  Kernel<StageArgs> product_i8;
  Kernel<StageArgs> sum_i16;
  Kernel<StageArgs> product_i16;
  Kernel<StageArgs> min_i8;
  Kernel<StageArgs> max_i8;
  Kernel<StageArgs> lookup;
  Kernel<StageArgs> flip_sign;
  /// Between floats and integers of up to 16 bits. The last two also take int32 and bool.
  Kernel<StageArgs> (*quantize)(DType);
  Kernel<StageArgs> (*truncate)(DType);
  Kernel<StageArgs> (*dequantize)(DType);
  /// A byte of each 16-bit element, after flipping the bits that are set in `zero`.
  Kernel<StageArgs> high_digit;
  Kernel<StageArgs> low_digit;
  Kernel<StageArgs> to_half;
  Kernel<StageArgs> from_half;

  /// Rounds of products on registers alone. They return the multiply-accumulates done.
  int64_t (*peak_f32)(int64_t rounds);
  int64_t (*peak_i8)(int64_t rounds);
};

}  // namespace ferrule::cpu
