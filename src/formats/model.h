#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "graph/graph.h"

namespace ferrule {

inline constexpr int64_t kUnbound = -1;
/// Of subgraphs and functions within each other.
inline constexpr int kMaxNesting = 32;

/// Throws if `depth` is over the limit, as it soon is where a subgraph or function calls itself.
void require_nesting(int depth);

/// "?x3x224x224", for a shape that may have kUnbound extents.
std::string declared_to_string(const Shape& shape);

/// An input as the file declares it.
struct InputSpec {
  std::string name;
  Element element;
  Shape shape;  ///< kUnbound where the file leaves the extent open.
};

/// Throws unless `shape` has the input's declared extents, and a positive one where it is open.
void require_fit(const InputSpec& spec, const Shape& shape);

/// A parsed model file, from which graphs are built for given input shapes. Immutable.
class Model {
 public:
  virtual ~Model() = default;

  /// "onnx" or "tflite".
  virtual std::string_view format() const = 0;

  virtual const std::vector<InputSpec>& inputs() const = 0;

  /// The file's operators in its order, with no multiply-accumulates counted. This works even when
  /// some of them are not supported.
  virtual std::vector<Layer> layers() const = 0;

  /// Free-form facts from the file: its producer, opset and metadata.
  virtual std::map<std::string, std::string> metadata() const = 0;

  /// The file's bytes.
  virtual const Blob& file() const = 0;

  /// A TFLite file may hold several named entry points, and this model is one of them.
  virtual std::vector<std::string> signatures() const { return {}; }
  /// The same file through another entry point, with its names for the inputs and outputs.
  virtual std::shared_ptr<const Model> with_signature(std::string_view name) const;

  /// Builds the graph for one shape per input, and throws unless each fits. Inputs and outputs
  /// keep the file's names, order, dtypes and layouts. Constants may refer to the file's bytes.
  /// Errors name the layer and the cause; callers name the file.
  virtual Graph import(std::span<const Shape> input_shapes) const = 0;
};

/// Reads a model, telling its format from its content. Errors give the cause; callers name the
/// file.
std::shared_ptr<const Model> load_model(const std::filesystem::path& path);

/// The same from a file's bytes, which the model keeps. External data is looked for in `folder`,
/// and refused if there is none.
std::shared_ptr<const Model> load_model(const Blob& file,
                                        const std::optional<std::filesystem::path>& folder = {});

}  // namespace ferrule
