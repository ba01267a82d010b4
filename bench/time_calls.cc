// Usage: time_calls MODEL CALLS
// The C side of bench/calls.py. Prints the median microseconds of a warm ferrule_session_run, on
// one thread, with outputs in Ferrule's memory and then in the caller's.

#include <array>
#include <chrono>
#include <ferrule/ferrule.hpp>
#include <iostream>

namespace {

using ferrule::Tensor;

struct alignas(4096) Page {
  Page() { floats.fill(1); }
  std::array<float, 1024> floats;
};

/// Tensors of ones that each start a page, and the memory behind them.
struct Buffers {
  explicit Buffers(const ferrule_ports& ports) {
    for (const ferrule_port* port : std::span(ports.items, ports.count)) {
      Page* pages = memory.emplace_back(port->bytes / sizeof(Page) + 1).data();
      tensors.emplace_back(std::span(pages->floats.data(), port->bytes / sizeof(float)),
                           std::vector(port->shape, port->shape + port->rank));
    }
  }

  std::vector<std::vector<Page>> memory;
  std::vector<Tensor> tensors;
};

double median_us(const ferrule::Session& session, std::span<const Tensor> inputs,
                 std::span<Tensor> outputs, int calls) {
  std::vector<double> times(calls);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    session.run(inputs, outputs);
    const auto end = std::chrono::steady_clock::now();
    time = std::chrono::duration<double, std::micro>(end - start).count();
  }
  std::ranges::nth_element(times, times.begin() + calls / 2);
  return times[calls / 2];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int calls = std::stoi(argv[2]);
  const ferrule::Model model(argv[1]);
  const ferrule::Session session(model, {.threads = 1});
  const Buffers inputs(*model.info().inputs);
  Buffers bound(*session.outputs());
  std::vector<Tensor> lent(bound.tensors.size());
  std::cout << median_us(session, inputs.tensors, lent, calls) << " "
            << median_us(session, inputs.tensors, bound.tensors, calls) << "\n";
}
