// Runs a model of one float32 input on ones, and leaves the outputs' memory to the session.
//
//   cmake -B build && cmake --build build && build/run model.onnx

#include <ferrule/ferrule.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: run MODEL");
  const ferrule::Model model(argv[1]);
  const ferrule::Session session(model, {.threads = 2});

  const ferrule_ports& inputs = *model.info().inputs;
  if (inputs.count != 1 || inputs.items[0]->bytes == FERRULE_UNKNOWN) {
    throw std::runtime_error("this example takes one input of a fixed shape");
  }
  const ferrule_port& port = *inputs.items[0];
  const std::vector<float> ones(port.bytes / sizeof(float), 1);
  const auto outputs = session.run(ferrule::Tensor(ones, {port.shape, port.shape + port.rank}));
  std::cout << model.info().output_names[0] << " starts with " << outputs[0].values<float>()[0]
            << "\n";

  const ferrule::Placement placement = session.placement();
  for (const ferrule_layer* layer : std::span(placement->layers, placement->layer_count)) {
    std::cout << layer->op << " " << layer->state << " on " << layer->device << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
