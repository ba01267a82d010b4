#include "formats/survey.h"

#include <algorithm>
#include <set>
#include <vector>

#include "formats/assembler.h"

namespace ferrule {

std::string cause_within(const Layer& layer, const Error& error) {
  const std::string message = error.what();
  const std::string context = describe(layer) + ": ";
  return message.substr(message.starts_with(context) ? context.size() : 0);
}

std::map<LayerId, std::string> survey(
    const Block& block, std::span<const Assumption> parameters,
    const std::function<Assumption(LayerId layer, size_t output)>& declared) {
  Graph graph;
  Assembler assembler(graph, {});
  Scope scope{block};
  std::vector<bool> guessed(block.values.size());
  const auto assume = [&](ValueId value, const Assumption& assumption) {
    scope.computed[value] = assembler.builder().input("", assumption.type);
    guessed[value] = assumption.guessed;
  };
  for (size_t i = 0; i < parameters.size(); ++i) assume(block.parameters[i], parameters[i]);

  std::set<std::optional<ValueId>> read;
  for (const Instruction& instruction : block.instructions) {
    read.insert(instruction.inputs.begin(), instruction.inputs.end());
  }

  std::map<LayerId, std::string> refusals;
  for (const Instruction& instruction : block.instructions) {
    if (!instruction.layer) continue;
    const Layer& layer = *instruction.layer;
    const bool in_doubt = std::ranges::any_of(
        instruction.inputs, [&](std::optional<ValueId> input) { return input && guessed[*input]; });
    try {
      assembler.add(scope, instruction);
      for (const ValueId output : instruction.outputs) {
        if (read.contains(output)) assembler.find(scope, output);  // Throws if it was left out.
        guessed[output] = in_doubt;
      }
      continue;
    } catch (const Error& error) {
      if (!in_doubt || error.fault() == Fault::kUnsupported) {
        refusals.emplace(layer.index, cause_within(layer, error));
      }
    } catch (const NeedsValue&) {
    } catch (const NeedsInterlude&) {
    }
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      assume(instruction.outputs[i], declared(layer.index, i));
    }
  }
  return refusals;
}

}  // namespace ferrule
