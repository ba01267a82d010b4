// ferrule._native: the C API over NumPy arrays. ferrule/__init__.py is its public face.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include <exception>
#include <string_view>

#include "ferrule/ferrule.hpp"

namespace py = pybind11;

namespace ferrule {
namespace {

/// Lets other Python threads run while it exists.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  /// An interpreter that is exiting ends a daemon thread here, by unwinding it, which aborts the
  /// process in pybind11's own guard. This one stops the unwinding and waits for the exit.
  ~GilRelease() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

template <class Body>
auto without_gil(Body body) {
  const GilRelease release;
  return body();
}

/// Names from files need not be UTF-8.
py::str text(std::string_view bytes, const char* errors = "surrogateescape") {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), errors));
}

py::list texts(const char* const* strings, size_t count) {
  py::list result;
  for (const char* string : std::span(strings, count)) result.append(text(string));
  return result;
}

/// NumPy's dtypes, by their numbers in ferrule.h less one. Never freed, as they outlive Python.
const std::vector<py::dtype>* dtypes = nullptr;

void load_dtypes() {
  auto* all = new std::vector<py::dtype>;
  for (ferrule_dtype n = 1; ferrule_dtype_name(n) != nullptr; ++n) {
    all->emplace_back(ferrule_dtype_name(n));
  }
  dtypes = all;
}

const py::dtype& to_numpy(ferrule_dtype dtype) { return (*dtypes)[dtype - 1]; }

/// 0 if Ferrule has no such dtype.
ferrule_dtype from_numpy(const py::dtype& dtype) {
  auto found = std::ranges::find(*dtypes, dtype.ptr(), [](const auto& own) { return own.ptr(); });
  if (found == dtypes->end()) {
    found = std::ranges::find_if(*dtypes, [&](const py::dtype& own) { return own.equal(dtype); });
  }
  return found == dtypes->end() ? 0 : static_cast<ferrule_dtype>(found - dtypes->begin() + 1);
}

py::list to_python(const ferrule_ports& ports) {
  py::list result;
  for (const ferrule_port* port : std::span(ports.items, ports.count)) {
    const bool typed = port->rank != FERRULE_UNKNOWN;
    const std::vector shape(port->shape, port->shape + (typed ? port->rank : 0));
    result.append(py::make_tuple(
        text(port->name), typed ? py::object(to_numpy(port->dtype)) : py::none(), shape,
        std::vector(port->scales, port->scales + port->scale_count),
        std::vector(port->zero_points, port->zero_points + port->scale_count), port->scale_axis));
  }
  return result;
}

/// An array that takes over the result's memory.
py::array to_python(Tensor result) {
  auto owned = std::make_unique<Tensor>(std::move(result));
  const py::capsule owner(owned.get(), [](void* tensor) { delete static_cast<Tensor*>(tensor); });
  const Tensor& tensor = *owned.release();
  return {to_numpy(tensor.dtype()), tensor.shape(), tensor.data(), owner};
}

/// Views of the caller's arrays. Only those that are strided or misaligned are copied.
struct Inputs {
  explicit Inputs(const py::tuple& values) {
    constexpr int kDenseAndAligned =
        int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
    arrays.reserve(values.size());
    tensors.reserve(values.size());
    for (const py::handle value : values) {
      const py::array& array = arrays.emplace_back(py::array::ensure(value, kDenseAndAligned));
      if (!array) refuse("cannot be made a NumPy array");
      const ferrule_dtype dtype = from_numpy(array.dtype());
      if (dtype == 0) refuse(py::str("is {}, which no model takes").format(array.dtype()));
      const std::vector<int64_t> shape(array.shape(), array.shape() + array.ndim());
      tensors.emplace_back(dtype, shape, array.data(), array.nbytes());
    }
  }

  [[noreturn]] void refuse(const py::str& cause) const {
    throw Error(FERRULE_ERROR_ARGUMENT,
                "input " + std::to_string(tensors.size()) + " " + std::string(cause));
  }

  std::vector<py::array> arrays;
  std::vector<Tensor> tensors;
};

py::list run(const Session& session, const py::tuple& values) {
  const Inputs inputs(values);
  py::list arrays;
  for (Tensor& result : without_gil([&] { return session.run(inputs.tensors); })) {
    arrays.append(to_python(std::move(result)));
  }
  return arrays;
}

std::string profile(const Session& session, const py::tuple& values, int32_t runs) {
  const Inputs inputs(values);
  return without_gil([&] { return to_json(session.profile(inputs.tensors, runs)); });
}

void prepare(const Session& session, const std::vector<std::vector<int64_t>>& shapes) {
  std::vector<Tensor> inputs;
  inputs.reserve(shapes.size());
  for (const std::vector<int64_t>& shape : shapes) inputs.emplace_back(0, shape, nullptr, 0);
  without_gil([&] { session.prepare(inputs); });
}

void raise_in_python(std::exception_ptr failure) {
  try {
    std::rethrow_exception(std::move(failure));
  } catch (const Error& error) {
    const py::object type = py::module_::import("ferrule._errors").attr("type_of")(error.status());
    py::set_error(type, text(error.what(), "backslashreplace"));
  }
}

void define_model(py::module_& module) {
  py::class_<Model>(module, "Model")
      .def_static(
          "from_file", [](const std::string& path) { return Model(path); },
          py::call_guard<GilRelease>())
      .def_static("from_bytes",
                  [](const py::bytes& content) {
                    const auto bytes =
                        std::as_bytes(std::span<const char>(std::string_view(content)));
                    return without_gil([&] { return Model(bytes); });
                  })
      .def("with_signature", &Model::with_signature, py::call_guard<GilRelease>())
      .def("format", [](const Model& model) { return model.info().format; })
      .def("inputs", [](const Model& model) { return to_python(*model.info().inputs); })
      .def("output_names",
           [](const Model& model) {
             return texts(model.info().output_names, model.info().output_count);
           })
      .def("signatures", [](const Model& model) {
        return texts(model.info().signatures, model.info().signature_count);
      });
}

void define_session(py::module_& module) {
  py::class_<ThreadPool>(module, "ThreadPool").def(py::init<int32_t, std::vector<int32_t>>());

  py::class_<Session>(module, "Session")
      .def(py::init([](const Model& model, std::string backend, int32_t threads,
                       std::vector<int32_t> cpus, const ThreadPool* pool, bool lock_memory,
                       std::string cache_dir, int64_t max_workspace, int32_t tuning, bool fast_math,
                       bool fp16) {
        const Options options{
            std::move(backend),   threads,       std::move(cpus), pool,      lock_memory,
            std::move(cache_dir), max_workspace, tuning,          fast_math, fp16};
        return without_gil([&] { return Session(model, options); });
      }))
      .def("run", run)
      .def("profile", profile)
      .def("prepare", prepare)
      .def("reset_state", &Session::reset_state, py::call_guard<GilRelease>())
      .def("copy_state", &Session::copy_state, py::call_guard<GilRelease>())
      .def("outputs",
           [](const Session& session) {
             return to_python(*without_gil([&] { return session.outputs(); }));
           })
      .def(
          "placement", [](const Session& session) { return to_json(session.placement()); },
          py::call_guard<GilRelease>());
}

}  // namespace
}  // namespace ferrule

PYBIND11_MODULE(_native, module) {
  ferrule::load_dtypes();
  py::register_local_exception_translator(ferrule::raise_in_python);
  module.attr("VERSION") = ferrule_version();
  ferrule::define_model(module);
  ferrule::define_session(module);
}
