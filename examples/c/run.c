/* Runs a model of one float32 input and one float32 output on ones, in the caller's memory.
 *
 *   cc run.c $(pkg-config --cflags --libs ferrule) && ./a.out model.onnx */

#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int condition, const char* complaint) {
  if (condition) return;
  fprintf(stderr, "%s\n", complaint);
  exit(EXIT_FAILURE);
}

static void check(ferrule_status status) {
  if (status != FERRULE_OK) require(0, ferrule_last_error());
}

static ferrule_tensor allocate(const ferrule_port* port) {
  require(port->bytes > 0, "this example takes only fixed shapes");
  ferrule_tensor tensor = {.dtype = FERRULE_FLOAT32, .rank = port->rank, .bytes = port->bytes};
  memcpy(tensor.shape, port->shape, sizeof tensor.shape);
  tensor.data = malloc(tensor.bytes);
  require(tensor.data != NULL, "out of memory");
  return tensor;
}

int main(int argc, char** argv) {
  require(argc == 2, "usage: run MODEL");
  ferrule_model* model = NULL;
  ferrule_session* session = NULL;
  const ferrule_ports* outputs = NULL;
  const ferrule_options options = {.size = sizeof options, .threads = 2};
  check(ferrule_model_load_file(argv[1], &model));
  check(ferrule_session_create(model, &options, &session));
  check(ferrule_session_outputs(session, &outputs));
  const ferrule_ports* inputs = ferrule_model_describe(model)->inputs;
  require(inputs->count == 1 && outputs->count == 1, "this example takes one input and one output");

  ferrule_tensor input = allocate(inputs->items[0]);
  ferrule_tensor output = allocate(outputs->items[0]);
  for (size_t i = 0; i < input.bytes / sizeof(float); ++i) ((float*)input.data)[i] = 1;
  check(ferrule_session_run(session, &input, 1, &output, 1));
  printf("%s starts with %g\n", outputs->items[0]->name, *(float*)output.data);

  const ferrule_placement* placement = NULL;
  check(ferrule_session_placement(session, &placement));
  for (size_t i = 0; i < placement->layer_count; ++i) {
    const ferrule_layer* layer = placement->layers[i];
    printf("%s %s on %s\n", layer->op, layer->state, layer->device);
  }

  free(input.data);
  free(output.data);
  ferrule_placement_free(placement);
  ferrule_ports_free(outputs);
  ferrule_session_free(session);
  ferrule_model_free(model);
  return EXIT_SUCCESS;
}
