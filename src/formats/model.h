#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/file.h"
#include "formats/routine.h"

namespace ferrule {

inline constexpr int64_t kUnbound = -1;
/// Of subgraphs and functions within each other.
inline constexpr int kMaxNesting = 32;

/// Throws if `depth` is over the limit, as it soon is where a subgraph or function calls itself.
void require_nesting(int depth);

void require_not_lfs_pointer(std::string_view file);

/// "?x3x224x224", for a shape that may have kUnbound extents.
std::string declared_to_string(const Shape& shape);

/// An input as the file declares it.
struct InputSpec {
  std::string name;
  Element element;
  Shape shape;  ///< kUnbound where the file leaves the extent open.
  /// The file gives no shape, and `shape` is one open extent.
  bool any_rank = false;
  /// The first extent is only a default. TFLite files rarely leave it open, and users resize it.
  bool any_batch = false;
  /// What it has unless the user says otherwise: the shape that a bundle was compiled for.
  std::optional<Shape> usual_shape;
};

/// Weights outside a model's file: for ONNX by the locations that it gives, and for part of a
/// TFLite model by the numbers of its buffers.
using ExternalData = std::map<std::string, Blob>;
using DataOrigin = std::variant<std::filesystem::path, ExternalData>;

/// Throws unless `shape` has the input's declared extents.
void require_fit(const InputSpec& spec, const Shape& shape);

struct Block;

struct Entry {
  /// Takes the inputs and then the state; gives the outputs and then the next state.
  std::shared_ptr<const Routine> routine;
  std::vector<Tensor> initial_state;
  std::vector<std::string> state_names;  ///< The same through every signature.
  std::shared_ptr<const Block> block;    ///< What `routine` was made from. A bundle may have none.
};

/// A parsed model file, from which graphs are built for given input shapes. Immutable.
class Model {
 public:
  virtual ~Model() = default;

  /// "onnx" or "tflite".
  virtual std::string_view format() const = 0;

  virtual const std::vector<InputSpec>& inputs() const = 0;
  virtual std::vector<std::string> output_names() const = 0;

  /// The operators that it can reach, by their `index`, with no multiply-accumulates counted. This
  /// works even when some of them are not supported.
  virtual std::vector<Layer> layers() const = 0;

  /// Free-form facts from the file: its producer, opset and metadata.
  virtual std::map<std::string, std::string> metadata() const = 0;

  /// The file's bytes.
  virtual const Blob& file() const = 0;

  /// A TFLite file may hold several named entry points, and this model is one of them.
  virtual std::vector<std::string> signatures() const { return {}; }
  /// Which, or nothing for the main graph under its tensors' own names.
  virtual std::string signature() const { return {}; }
  /// The same file through another entry point, with its names for the inputs and outputs.
  virtual std::shared_ptr<const Model> with_signature(std::string_view name) const;

  /// Other files that its weights were read from.
  virtual std::vector<std::filesystem::path> data_files() const { return {}; }
  virtual ExternalData external_data() const { return {}; }
  /// All the bytes that it refers to.
  virtual std::vector<Blob> blobs() const { return {file()}; }

  /// The model, ready to be specialized. It must not outlive this. Throws one Error for all the
  /// operators that are not supported.
  virtual Entry entry() const = 0;

  /// The types of the inputs at these shapes. Throws unless there is one for each, which fits it.
  std::vector<TensorType> input_types(std::span<const Shape> shapes) const;

  /// The whole model as one graph, for one shape per input. Inputs and outputs keep the file's
  /// names, order, dtypes and layouts, and are followed by any state. Constants may refer to the
  /// file's bytes. Throws if shapes or control flow depend on data. Errors name the layer and the
  /// cause; callers name the file.
  Graph import(std::span<const Shape> input_shapes) const;
};

/// Reads a model, telling its format from its content. Errors give the cause; callers name the
/// file.
std::shared_ptr<const Model> load_model(const std::filesystem::path& path);

/// The same from a file's bytes, which the model keeps. External data is read from beside the
/// `path` that they came from, or is given.
std::shared_ptr<const Model> load_model(const Blob& file, const DataOrigin& data = ExternalData{});

}  // namespace ferrule
