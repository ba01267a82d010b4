#include "base/arithmetic.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/recipe.h"
#include "vision/metadata/embedded_recipe.h"
#include "vision/preset.h"

namespace ferrule::cli {
namespace {

std::optional<RecipeSummary> summarize(const std::optional<EmbeddedRecipe>& embedded) {
  if (!embedded) return std::nullopt;
  const Recipe& recipe = embedded->recipe;
  return RecipeSummary{embedded->source,    describe(recipe),     name_of(recipe.head),
                       name_of(recipe.fit), recipe.normalization, recipe.labels};
}

ModelReport examine(const Arguments& arguments) {
  const std::shared_ptr<const Model> model = open_model(arguments);
  ModelReport report{.model = arguments.model,
                     .format = std::string(model->format()),
                     .signatures = model->signatures(),
                     .metadata = model->metadata()};
  try {
    const std::optional<Recipe> compiled = compiled_recipe(*model);
    report.recipe = summarize(compiled ? EmbeddedRecipe{.source = "Ferrule", .recipe = *compiled}
                                       : embedded_recipe(*model));
  } catch (const Error& error) {
    print_note(fmt::format("no recipe from {}", error.what()));
  }
  for (const InputSpec& input : model->inputs()) {
    report.inputs.push_back({input.name, {input.element, input.shape}});
  }
  for (const Layer& layer : model->layers()) {
    ++report.operators[layer.op];
    ++report.layers;
  }

  const std::map<std::string, Shape> shapes = given_shapes(*model, arguments.shapes);
  for (const std::string& name : model->output_names()) report.outputs.push_back({name});
  try {
    Session session(model, {.backend = "reference", .threads = 1});  // Which packs no weights.
    const Signature& signature = session.prepare(input_shapes(*model, shapes));
    report.stateful = session.stateful();
    if (signature.data_dependent) return report;
    int64_t macs = 0;
    for (const LayerPlacement& row : session.placement().layers)
      macs = checked_add(macs, row.layer.macs);
    report.outputs = signature.outputs;
    report.macs = macs;
  } catch (const Error& error) {
    report.problem = error.what();
  }
  return report;
}

}  // namespace

ExitCode info(const Arguments& arguments) {
  print_report(arguments, blaming(arguments.model, [&] { return examine(arguments); }));
  return ExitCode::kSuccess;
}

}  // namespace ferrule::cli
